"""Putting the jobs of a release together: publishing and reports."""
