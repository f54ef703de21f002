"""Annotators for Bob's own commands and croppers."""
