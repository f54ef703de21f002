"""The trained models that come with the package. Finding them needs no torch."""

import os
from pathlib import Path

#: The model ``ready``, without its backbone.
READY = Path(__file__).with_name("ready.safetensors")
INCLUDED = {"ready": READY, "ready-small": READY.with_name("ready-small.safetensors")}


def model_path(name: str | os.PathLike[str]) -> Path:
    """Return the file of an included model, unless the user has a file of that name."""
    path = Path(name)
    return path if path.is_file() else INCLUDED.get(os.fspath(name), path)
