"""Resolving and installing Python requirements."""
