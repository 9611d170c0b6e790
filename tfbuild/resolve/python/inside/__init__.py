"""A script that runs on any Python that tfbuild builds for, and imports none of it."""
