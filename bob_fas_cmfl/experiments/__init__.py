"""Running on Bob and Dask: the pipeline, its cache and the run folder."""
