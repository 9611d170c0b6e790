"""The steps that make an sdist, and prove it."""
