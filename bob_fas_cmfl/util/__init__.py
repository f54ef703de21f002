"""Files, tables, progress and threads. Nothing here knows about faces."""
