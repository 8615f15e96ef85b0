"""Publishing, unpublishing and listing the manifests in the stack's bucket."""
