"""Dask clients, for ``-l``."""
