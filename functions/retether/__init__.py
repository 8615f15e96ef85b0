"""Puts back the load balancer registrations that infrastructure tools drop by accident."""

__version__ = "0.1.0"
