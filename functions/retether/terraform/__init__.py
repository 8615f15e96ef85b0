"""Finds the links in Terraform's plans and states, and judges removals. Uses no file and no AWS."""
