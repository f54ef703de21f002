"""File names -> labelled samples, by protocol."""
