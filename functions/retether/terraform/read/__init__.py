"""Reads Terraform's plans and states."""
