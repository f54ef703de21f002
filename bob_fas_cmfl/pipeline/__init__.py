"""The pipeline of every method, and where its work runs."""
