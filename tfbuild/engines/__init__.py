"""What runs an action: this machine, and the cache in front of it."""
