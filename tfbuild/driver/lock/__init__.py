"""`tfbuild lock`."""
