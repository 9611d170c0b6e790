"""The launcher in front of rustc. It runs in the build root."""
