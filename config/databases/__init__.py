"""Each file defines ``database``."""
