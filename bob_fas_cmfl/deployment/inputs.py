"""What users give a model: photos, videos, folders, manifests and arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures.calibration import CALIBRATION, Calibration
from bob_fas_cmfl.captures.capture import Source
from bob_fas_cmfl.captures.folders import files_under
from bob_fas_cmfl.captures.formats import is_photo_or_video
from bob_fas_cmfl.captures.opening import open_capture
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.captures.uploads import is_upload
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.rows import read_manifest
from bob_fas_cmfl.errors import CaptureError, PadError
from bob_fas_cmfl.util.progress import say
from bob_fas_cmfl.util.tables import is_table


@dataclass(frozen=True)
class Input:
    """One capture to judge. Without a ``source``, ``fault`` says why it has none."""

    name: str
    source: Source | None
    subject: str = ""
    is_attack: bool = False
    fault: str = ""


@dataclass(frozen=True)
class Manifests:
    """How to read manifests. Their subjects and classes are read if ``labelled``."""

    directory: Path | None = None
    group: str | None = None
    labelled: bool = False


def flattened(inputs: Iterable[Any]) -> Iterator[Any]:
    """Yield each capture, and each item of anything else that can be iterated."""
    for item in inputs:
        is_one = isinstance(item, str | Mapping) or hasattr(item, "dtype")
        if is_one or is_upload(item) or not isinstance(item, Iterable):
            yield item
        else:
            yield from item


def list_inputs(
    given: Iterable[Any],
    colour_order: str | None = None,
    manifests: Manifests | None = None,
) -> Iterator[Input]:
    """Yield each capture, decoding no picture. Manifests are read only if allowed."""
    for position, item in enumerate(given):
        try:
            source = open_capture(item, colour_order).source
        except CaptureError as error:
            yield Input(f"input {position}", None, fault=str(error))
            continue
        parts = item if isinstance(item, Mapping) else {COLOUR: item}
        if not all(isinstance(part, str | os.PathLike) for part in parts.values()):
            yield Input(f"input {position}", source)
            continue
        files = {c: Path(p) for c, p in parts.items() if c != CALIBRATION}
        name, camera = os.fspath(parts[COLOUR]), getattr(source, CALIBRATION)
        if os.path.isdir(name):
            yield from _in_folder(files, camera)
        elif not is_table(name):
            yield _recording(name, files, camera)
        elif len(parts) > 1:
            raise PadError(f"List the other files in columns of {name}.")
        elif manifests:
            yield from _in_manifest(files[COLOUR], manifests)
        else:
            fault = "it is not a photo or video; to judge a manifest, call score"
            yield Input(name, None, fault=fault)


def _recording(
    name: str, paths: Mapping[str, Path], camera: Calibration | None
) -> Input:
    subject = str(paths[COLOUR].absolute().parent)
    return Input(name, Recording(paths, calibration=camera), subject)


def _files(folder: Path, channel: str) -> Iterator[Path]:
    """Yield a channel's files at any depth, and name all others."""
    for file in map(Path, files_under(folder, _name_skipped)):
        is_array = channel != COLOUR and file.suffix.lower() == ".npy"
        if is_array or is_photo_or_video(file):
            yield file
        else:
            _name_skipped(str(file), "it is not a readable photo or video")


def _name_skipped(path: str, reason: str) -> None:
    say(f"Skipped {path}: {reason}.")


def _in_folder(
    folders: Mapping[str, Path], camera: Calibration | None
) -> Iterator[Input]:
    """Pair each photo or video with the file of the same name in the other folders."""
    partners: dict[tuple[str, Path], list[Path]] = {}
    for channel in folders.keys() - {COLOUR}:
        for file in _files(folders[channel], channel):
            stem = file.relative_to(folders[channel]).with_suffix("")
            partners.setdefault((channel, stem), []).append(file)
    root, is_empty = folders[COLOUR], True
    for file in _files(root, COLOUR):
        stem, is_empty = file.relative_to(root).with_suffix(""), False
        found = {c: partners[c, stem] for c in folders if (c, stem) in partners}
        if rivals := [files for files in found.values() if len(files) > 1]:
            fault = f"both {rivals[0][0]} and {rivals[0][1]} could go with it; keep one"
            yield Input(str(file), None, fault=fault)
        else:
            yield _recording(
                str(file), {COLOUR: file, **{c: f for c, (f,) in found.items()}}, camera
            )
    if is_empty:
        yield Input(str(root), None, fault="the folder holds no photo or video")


def _in_manifest(path: Path, how: Manifests) -> Iterator[Input]:
    group, optional = how.group, ["subject", "attack_type"] if how.labelled else []
    rows = read_manifest(path, how.directory, ["group"] if group else [], optional)
    if not (chosen := [row for row in rows if row.group == (group or "")]):
        yield Input(str(path), None, fault=f"it lists no capture of {group}")
    for row in chosen:
        subject = row.subject or str(row.paths[COLOUR].parent)
        yield Input(row.filename, row.source, subject, bool(row.attack_type))
