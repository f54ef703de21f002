"""Transformers that find, scale and align the face in each frame."""
