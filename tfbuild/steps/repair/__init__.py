"""Turning a backend's wheel into one that stands alone."""
