"""Running in containers, from images that hold the same layers as the sandbox."""
