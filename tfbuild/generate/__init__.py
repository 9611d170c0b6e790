"""Files that a project commits, made from its settings and locks."""
