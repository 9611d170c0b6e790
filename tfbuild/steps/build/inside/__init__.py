"""Scripts that run inside a root."""
