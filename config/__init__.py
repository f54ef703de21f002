"""Configs to read, copy and edit. They are installed as ``bob_fas_cmfl.config``."""
