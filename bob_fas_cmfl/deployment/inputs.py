"""What users give a model: photos, videos, folders, manifests and arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures import photos, videos
from bob_fas_cmfl.captures.capture import Capture, Source
from bob_fas_cmfl.captures.memory import Arrays
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR, PLANES
from bob_fas_cmfl.databases import labels
from bob_fas_cmfl.databases.finder import FILE_COLUMNS, Finder
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.table import is_table, read_table

_MEDIA = (*photos.SUFFIXES, *videos.SUFFIXES)


@dataclass(frozen=True)
class Input:
    """One capture to judge. Without a ``source``, ``fault`` says why it has none."""

    name: str
    source: Source | None
    subject: str = ""
    is_attack: bool = False
    fault: str = ""


def list_inputs(
    given: Iterable[Any], directory: Path | None = None, group: str | None = None
) -> Iterator[Input]:
    """Yield each capture, reading no picture. The options are for manifests."""
    for position, item in enumerate(given):
        if isinstance(item, Input):
            yield item
            continue
        if isinstance(item, Capture):
            yield Input(f"input {position}", item.source)
            continue
        parts = item if isinstance(item, Mapping) else {COLOUR: item}
        for name in parts.keys() - PLANES.keys():
            raise unknown_name("channel", name, PLANES)
        are_paths = {isinstance(part, str | os.PathLike) for part in parts.values()}
        if COLOUR not in parts or len(are_paths) > 1:
            raise PadError(
                f"Input {position} needs {COLOUR!r}, and only paths or only arrays."
            )
        if are_paths == {False}:
            yield Input(f"input {position}", Arrays(parts))
            continue
        name, paths = os.fspath(parts[COLOUR]), {c: Path(p) for c, p in parts.items()}
        if paths[COLOUR].is_dir():
            yield from _in_folder(paths)
        elif is_table(name):
            if len(paths) > 1:
                raise PadError(f"List the other channels' files in columns of {name}.")
            yield from _in_manifest(paths[COLOUR], directory, group)
        else:
            yield _recording(name, paths)


def _recording(name: str, paths: Mapping[str, Path]) -> Input:
    return Input(name, Recording(paths), subject=str(paths[COLOUR].absolute().parent))


def _files(folder: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise PadError(f"Cannot list {error.filename}: {error.strerror}.")

    for parent, subfolders, names in os.walk(folder, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(tuple(suffixes)) and not name.startswith("."):
                yield Path(parent, name)


def _in_folder(folders: Mapping[str, Path]) -> Iterator[Input]:
    """Pair each photo or video with the file of the same name in the other folders."""
    partners: dict[tuple[str, Path], list[Path]] = {}
    for channel in folders.keys() - {COLOUR}:
        for file in _files(folders[channel], (*_MEDIA, ".npy")):
            stem = file.relative_to(folders[channel]).with_suffix("")
            partners.setdefault((channel, stem), []).append(file)
    root, is_empty = folders[COLOUR], True
    for file in _files(root, _MEDIA):
        stem, is_empty = file.relative_to(root).with_suffix(""), False
        found = {c: partners[c, stem] for c in folders if (c, stem) in partners}
        if rivals := [files for files in found.values() if len(files) > 1]:
            fault = f"both {rivals[0][0]} and {rivals[0][1]} could go with it; keep one"
            yield Input(str(file), None, fault=fault)
        else:
            yield _recording(
                str(file), {COLOUR: file, **{c: f for c, (f,) in found.items()}}
            )
    if is_empty:
        yield Input(str(root), None, fault="the folder holds no photo or video")


def _in_manifest(
    path: Path, directory: Path | None, group: str | None
) -> Iterator[Input]:
    finder = Finder((directory or path.parent).absolute())
    rows, is_empty = read_table(path, ["filename", *(["group"] if group else [])]), True
    for number, cells in rows:
        try:
            if group and labels.group(cells["group"]) != group:
                continue
            paths = {
                c: finder.find(cells[k])
                for c, k in FILE_COLUMNS.items()
                if cells.get(k)
            }
            if COLOUR not in paths:
                raise PadError("the filename is empty. Fill it in.")
            is_attack = bool(labels.attack_type(cells.get("attack_type", "")))
            subject = labels.fold(cells.get("subject") or str(paths[COLOUR].parent))
            yield Input(cells["filename"], Recording(paths), subject, is_attack)
        except PadError as error:
            yield Input(cells["filename"], None, fault=f"{path}, row {number}: {error}")
        is_empty = False
    if is_empty:
        yield Input(
            str(path),
            None,
            fault=f"it lists no capture{f' of {group}' if group else ''}",
        )
