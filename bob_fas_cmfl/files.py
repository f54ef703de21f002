"""Writing files whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bob_fas_cmfl.errors import PadError

if TYPE_CHECKING:
    import pandas as pd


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


def write_text(path: Path, text: str) -> None:
    """Write UTF-8."""
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_for_spreadsheets(path: Path, table: "pd.DataFrame") -> None:
    """Write a CSV in which a spreadsheet takes no cell for a formula."""
    formula, guard = r"^(\s*[=+\-@]|[\t\r])", r"'\1"
    guarded = table.replace(formula, guard, regex=True)
    guarded.columns = [re.sub(formula, guard, name) for name in table.columns]
    with whole_file(path) as draft:
        guarded.to_csv(draft, index=False)
