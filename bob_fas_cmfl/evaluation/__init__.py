"""Thresholds, error rates and their tables."""
