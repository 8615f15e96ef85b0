"""Proves an installation on throwaway resources, and measures what the docs only assume."""
