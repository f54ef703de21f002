"""Process-wide settings. Only our commands and their workers make them.

Imported into another program, the package leaves all of these as they are.
"""

import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

#: A batch job sets this to the device that it was given, which "auto" then means.
DEVICE_VARIABLE = "BOB_FAS_CMFL_DEVICE"


def set_up_process() -> None:
    """Prepare this process for a command. Call it before torch is imported."""
    # On Linux, torch spends a third of a training step in page faults unless it may
    # ask for huge pages.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    logging.getLogger("distributed.deploy").setLevel(logging.WARNING)
    # Without a cache, Dask's graph is the only way to the workers.
    warnings.filterwarnings("ignore", message="Sending large graph")

    if _in_main():
        # Bob imports this, and the import makes Ctrl-C end a command with success.
        import dask_jobqueue  # noqa: F401

        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def importing_politely() -> Iterator[None]:
    """Undo what libraries do to the process when this block first imports them.

    Bob takes over Ctrl-C and has Pillow accept half a photo. OpenCV, scikit-learn and
    others set environment variables and warning filters.
    """
    modules, environment = len(sys.modules), dict(os.environ)
    filters, on_interrupt = list(warnings.filters), signal.getsignal(signal.SIGINT)
    truncated = getattr(
        sys.modules.get("PIL.ImageFile"), "LOAD_TRUNCATED_IMAGES", False
    )
    collects = gc.isenabled()
    gc.disable()  # Imports make no garbage, and looking for it takes a fifth of them.
    try:
        yield
    finally:
        if collects:
            gc.enable()
    if len(sys.modules) == modules:
        return
    for name, value in list(os.environ.items()):
        if name not in environment:
            os.environ.pop(name, None)
        elif value != environment[name]:
            os.environ[name] = environment[name]
    warnings.filters[:] = [f for f in filters if f in warnings.filters]  # type: ignore[index]
    if on_interrupt and signal.getsignal(signal.SIGINT) != on_interrupt and _in_main():
        signal.signal(signal.SIGINT, on_interrupt)
    if pillow := sys.modules.get("PIL.ImageFile"):
        vars(pillow).update(LOAD_TRUNCATED_IMAGES=truncated)


def _in_main() -> bool:
    return threading.current_thread() is threading.main_thread()
