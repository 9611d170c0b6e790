"""Resolving requirements, and the lock files that record the result."""
