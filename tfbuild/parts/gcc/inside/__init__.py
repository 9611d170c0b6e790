"""Scripts that run in a root, on any Python that tfbuild builds for, and import none of it."""
