"""Takes a project from its settings to a wheelhouse. Start reading at produce.py."""
