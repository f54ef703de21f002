"""Backbones, heads, losses and weights, in plain torch."""
