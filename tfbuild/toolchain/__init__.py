"""Pinned packages, the layers made from them, and root filesystems as data."""
