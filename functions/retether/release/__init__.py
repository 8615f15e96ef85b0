"""Turns the installed package into what CloudFormation deploys: a zip and a template."""
