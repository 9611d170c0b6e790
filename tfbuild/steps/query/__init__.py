"""The steps that learn what a backend and the hooks ask for, and build nothing."""
