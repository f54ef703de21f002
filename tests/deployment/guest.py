"""A program that hosts the package. test_guest.py runs it in a fresh process."""

import logging
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image, ImageFile


def in_new_thread(function):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def state():
    Image.init()
    return {
        "environment": dict(os.environ),
        "warning filters": list(warnings.filters),
        "signals": [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)],
        "Pillow": (ImageFile.LOAD_TRUNCATED_IMAGES, sorted(Image.OPEN)),
        "torch's random state": torch.get_rng_state().tolist(),
        "other random states": (random.getstate(), np.random.get_state()[1].tolist()),
        "cores": (torch.get_num_threads(), in_new_thread(torch.get_num_threads)),
        "threads": threading.active_count(),
        "start method": multiprocessing.get_start_method(allow_none=True),
        "logging": (logging.root.level, list(logging.root.handlers)),
    }


def main(model, folder):
    torch.set_num_threads(2)
    torch.backends.fp32_precision = "ieee"
    before = state()
    from bob_fas_cmfl import Detector

    def scores(detector):
        decisions = detector.score(folder, f"{folder}/0-0.png")
        return [decision.score for decision in decisions]

    detector = Detector(model, head="rgb")
    expected = scores(detector)
    assert None not in expected
    from bob_fas_cmfl import PadPipeline  # noqa: F401  (This imports Bob.)

    after = state()
    changed = {k: (before[k], after[k]) for k in before if before[k] != after[k]}
    assert not changed, changed

    for mode in (torch.inference_mode(), torch.autocast("cpu"), torch.device("meta")):
        with mode:
            assert scores(Detector(model, head="rgb")) == expected

    torch.ones(500, 500).mm(torch.ones(500, 500)).relu()  # Starts OpenMP's threads.
    if not (child := os.fork()):
        signal.alarm(60)
        found = scores(detector), scores(Detector(model, head="rgb"))
        os._exit(not np.allclose(found, expected, atol=1e-4))
    assert os.waitpid(child, 0)[1] == 0, "The forked process hung, or scored otherwise."


if __name__ == "__main__":
    main(*sys.argv[1:])
