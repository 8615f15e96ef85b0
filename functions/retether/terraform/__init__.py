"""Terraform plans and states in, links and verdicts out. Nothing here touches a file or AWS."""
