"""The files that a manifest's cells name."""

import os
from pathlib import Path

from bob_fas_cmfl.channels import COLOUR, SENSORS
from bob_fas_cmfl.databases import labels

#: The column of each channel's file.
FILE_COLUMNS = {name: "filename" if name == COLOUR else name for name in SENSORS}


class Finder:
    """Finds files as Windows and macOS would: with backslashes, in any case."""

    def __init__(self, root: Path) -> None:
        self.root = os.path.normpath(root)
        self.listings: dict[str, dict[str, list[str]]] = {}

    def find(self, cell: str) -> Path:
        """Return the file that a cell names, or where it should be."""
        name = os.path.expanduser(cell.replace("\\", "/"))
        return Path(self._existing(os.path.normpath(os.path.join(self.root, name))))

    def key(self, path: Path) -> str:
        """Return the name that score files show."""
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def _existing(self, path: str) -> str:
        folder, name = os.path.split(path)
        if not name or os.path.exists(path):
            return path
        folder = self._existing(folder)
        if folder not in self.listings:
            listing = self.listings[folder] = {}
            for entry in os.listdir(folder) if os.path.isdir(folder) else ():
                listing.setdefault(labels.fold(entry), []).append(entry)
        matches = self.listings[folder].get(labels.fold(name), [])
        return os.path.join(folder, matches[0] if len(matches) == 1 else name)
