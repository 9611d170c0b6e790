"""A project's metadata, and the snapshot of its source that builds see."""
