"""The scripts that call a PEP 517 backend in a root, and the variables that it gets."""
