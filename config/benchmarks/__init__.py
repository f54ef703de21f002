"""Grids for ``bob pad benchmark``."""
