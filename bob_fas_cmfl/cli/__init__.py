"""The ``bob pad`` commands. Bob imports them at every start, so they import late."""
