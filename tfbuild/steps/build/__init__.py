"""The step that builds a wheel, and its checks against the source."""
