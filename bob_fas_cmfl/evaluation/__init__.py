"""Thresholds, error rates and intervals, and their tables, plots and report."""
