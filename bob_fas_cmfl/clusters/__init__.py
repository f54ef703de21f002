"""Dask clients: on SGE and SLURM, with jobs that follow the work, and local."""
