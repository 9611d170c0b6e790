"""What runs on a worker. A step gets a process of its own there, and a compile a thread."""
