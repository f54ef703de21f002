"""Writing files whole or not at all."""

import filecmp
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.ownership import DRAFT, Proof

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def whole_file(
    path: Path, proof: Proof, has_faces: bool = False, syncs: bool = True
) -> Iterator[Path]:
    """Yield a draft to write, and rename it to ``path`` if the block succeeds.

    An existing file is replaced only if ``proof`` shows that it is ours. A file that
    ``has_faces`` is closed to users outside the group, whatever the umask allows.
    """
    draft = path.with_name(f".bob_fas_cmfl-{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o660 if has_faces else 0o666)
        # safetensors writes files for their owner alone; the user's umask decides.
        mode = draft.stat().st_mode
        yield draft
        if syncs:  # Or a power cut could leave the new name on an empty file.
            with draft.open("r+b") as file:
                os.fsync(file)
        draft.chmod(mode)
        if path.is_file() and not proof.is_ours(path) and _equal(draft, path):
            return
        proof.check(path)
        proof.note(draft, path)
        draft.replace(path)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PadError(
            f"Cannot write {path}: {cause}. Choose a folder that you can write to and "
            "that has free space."
        ) from error
    finally:
        if os.path.exists(draft):
            draft.unlink()


def _equal(first: Path, second: Path) -> bool:
    return filecmp.cmp(first, second, shallow=False)


def remove_drafts(folder: Path) -> None:
    """Delete what killed processes left. Nobody else may be writing in the folder."""
    for draft in folder.glob(".*.part"):
        DRAFT.remove(draft)


def write_text(path: Path, text: str, proof: Proof, has_faces: bool = False) -> None:
    """Write UTF-8."""
    with whole_file(path, proof, has_faces) as draft:
        draft.write_text(text, encoding="utf-8")


def as_text_cell(text: str) -> str:
    """Put ``'`` before what a spreadsheet would take for a formula."""
    return re.sub(r"^(\s*[=+\-@]|[\t\r])", r"'\1", text)


def write_for_spreadsheets(path: Path, table: "pd.DataFrame", proof: Proof) -> None:
    """Write a CSV in which no text is taken for a formula."""
    guarded = table.map(
        lambda cell: as_text_cell(cell) if isinstance(cell, str) else cell
    )
    with whole_file(path, proof) as draft:
        guarded.rename(columns=as_text_cell).to_csv(draft, index=False)
