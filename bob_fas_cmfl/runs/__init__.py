"""One experiment, from names on a command line to a run folder."""
