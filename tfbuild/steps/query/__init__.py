"""The step that asks the backend for its requirements, and builds nothing."""
