"""A folder for each component. Each exports `part`, and imports no other."""
