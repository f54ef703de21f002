"""The one training loop, with its device and precision."""
