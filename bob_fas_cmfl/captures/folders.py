"""Listing the files under a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from bob_fas_cmfl.errors import PadError

_SYSTEM_NAMES = (".", "$RECYCLE", "__MACOSX")


def files_under(
    root: Path, on_skip: Callable[[str, str], object] = lambda path, reason: None
) -> Iterator[str]:
    """Yield every file in a fixed order, following each link to a folder once.

    ``on_skip`` is given each path that is left out, and the reason.
    """

    def refuse(error: OSError) -> None:
        if error.filename == os.fspath(root):
            raise PadError(f"Cannot list {root}: {error.strerror}.")
        on_skip(error.filename, f"it cannot be listed ({error.strerror})")

    def visible(folder: str, names: list[str]) -> Iterator[str]:
        for name in sorted(names):
            if name.startswith(_SYSTEM_NAMES):
                on_skip(os.path.join(folder, name), "it is hidden")
            else:
                yield name

    visited: dict[str, str] = {}
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (first := visited.setdefault(os.path.realpath(folder), folder)) != folder:
            on_skip(folder, f"it is the same folder as {first}")
            subfolders.clear()
            continue
        subfolders[:] = visible(folder, subfolders)
        yield from (os.path.join(folder, name) for name in visible(folder, names))
