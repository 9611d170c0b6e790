"""Each executor runs a command in a root filesystem."""
