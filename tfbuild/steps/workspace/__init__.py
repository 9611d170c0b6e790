"""A step's private folders in a root, and running commands there."""
