"""Applying a Terraform plan while keeping the state's manifest up to date."""
