"""A file's bytes -> ``Capture``: frames by named channel, read lazily."""
