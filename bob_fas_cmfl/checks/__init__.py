"""Looking over a database before a run."""
