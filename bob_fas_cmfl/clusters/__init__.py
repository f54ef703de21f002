"""Dask on SGE and SLURM, with jobs that follow the work."""
