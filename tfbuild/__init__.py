"""Hermetic, reproducible, tested manylinux wheels."""

__version__ = "0.1.0"
