"""The steps. Each gets one action, and returns a result."""
