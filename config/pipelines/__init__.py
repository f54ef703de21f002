"""Each file defines ``pipeline``."""
