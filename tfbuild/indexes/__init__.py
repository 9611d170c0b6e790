"""Python package indexes: which one this machine uses, and what files they list."""
