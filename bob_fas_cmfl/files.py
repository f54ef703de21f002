"""Writing files whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bob_fas_cmfl.errors import PadError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, and rename it to ``path`` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        # safetensors writes files for their owner alone; the user's umask decides.
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)
        draft.replace(path)
    except OSError as error:
        raise PadError(
            f"Cannot write {path}: {error.strerror or error}. Choose a folder that "
            "you can write to and that has free space."
        ) from error
    finally:
        if os.path.exists(draft):
            draft.unlink()
