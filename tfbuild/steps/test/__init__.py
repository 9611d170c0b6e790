"""The steps that run in the test root."""
