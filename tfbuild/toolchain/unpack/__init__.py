"""Putting packages into a layer: a module for each kind, which is in that layer's key."""
