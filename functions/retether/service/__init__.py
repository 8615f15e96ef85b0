"""The one path behind every entry point: load manifests, read AWS, decide, act."""
