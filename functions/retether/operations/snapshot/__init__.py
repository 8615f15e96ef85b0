"""Makes a manifest of what is registered now."""
