"""One typed, frozen model of the settings, and a reader for each source."""
