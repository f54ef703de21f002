"""The ``bob pad`` commands. Bob imports them at every start, so they import late."""

import signal
import threading

import dask_jobqueue  # noqa: F401

# That import, which Bob makes anyway, has Ctrl-C end a command as if it had succeeded.
if threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGINT, signal.default_int_handler)
