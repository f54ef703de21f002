"""Finding captures that are in two groups, which makes error rates look too good."""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bob_fas_cmfl.captures.capture import Source
from bob_fas_cmfl.captures.formats import FRAME_SUFFIXES

# Between two people, thumbnails of NUAA's frames correlate by at most 0.94.
_NEAR_EQUAL = 0.98
# A frame with less contrast than this, in grey levels, resembles nothing.
_MIN_DEVIATION = 2
_ROUNDS, _BLOCK, _CODE_BITS = 12, 512, 24
_FIRST_BYTES = 2**16


class Member(NamedTuple):
    """A capture in a group. ``is_published`` if a dataset's owner put it there."""

    source: Source
    group: str
    is_published: bool = False


def in_several_groups(memberships: Iterable[tuple[object, str]]) -> list[str]:
    """Return a line for each thing that these pairs put in more than one group."""
    groups: dict[object, dict[str, None]] = {}
    for member, group in memberships:
        groups.setdefault(member, {})[group] = None
    return [
        f"{member} is in {' and '.join(names)}"
        for member, names in groups.items()
        if len(names) > 1
    ]


def shared_files(members: Sequence[Member]) -> list[str]:
    """Return a line for each file that is in two groups, under any name.

    Only colour is compared by content, since all screens can give the same depth. Two
    published captures are not compared, since a user cannot change an official split.
    """
    lines = in_several_groups((f, m.group) for m in members for f in m.source.files)
    if all(member.is_published for member in members):
        return lines
    files = {f: m for m in members for top in m.source.files[:1] for f in _frames(top)}
    suspects: list[list[Path]] = [list(files)]
    # Each test costs more than the one before, and is made on fewer files.
    for test in (os.path.getsize, partial(_digest, limit=_FIRST_BYTES), _digest):
        suspects = [
            equal
            for paths in suspects
            for equal in _partition(paths, test)
            if len({files[path].group for path in equal}) > 1
            and not all(files[path].is_published for path in equal)
        ]
    return lines + [
        f"{first} ({files[first].group}) has the same content as {path} "
        f"({files[path].group})"
        for first, *others in suspects
        for path in others
        if files[path].group != files[first].group
    ]


def _frames(path: Path) -> Iterator[Path]:
    if not os.path.isdir(path):
        yield path
        return
    for file in sorted(path.glob("[!.]*")):
        if file.suffix.lower() in FRAME_SUFFIXES:
            yield file


def _partition(
    paths: Iterable[Path], test: Callable[[Path], Hashable]
) -> Iterable[list[Path]]:
    parts: dict[Hashable, list[Path]] = {}
    for path in paths:
        try:
            if result := test(path):  # An empty file is no capture.
                parts.setdefault(result, []).append(path)
        except OSError:
            continue  # Absent and unreadable files are reported where they are read.
    return parts.values()


def _digest(path: Path, limit: int | None = None) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(limit or 2**20):
            digest.update(block)
            if limit:
                break
    return digest.digest()


def near_equal(thumbnails: Mapping[str, Iterable[tuple[str, bytes]]]) -> list[str]:
    """Return a line for each capture with a frame that an earlier group nearly has.

    ``thumbnails`` has each group's frames, with the names of their captures.
    """
    listed = [
        (number, f"{name} ({group})", thumbnail)
        for number, (group, frames) in enumerate(thumbnails.items())
        for name, thumbnail in frames
        if thumbnail
    ]
    if not listed:
        return []
    groups, names, pixels = zip(*listed, strict=True)
    vectors = np.frombuffer(b"".join(pixels), np.uint8).reshape(len(names), -1)
    twins = earlier_twins(vectors.astype(np.float32), np.array(groups))
    pairs = {names[i]: names[twins[i]] for i in np.flatnonzero(twins >= 0)}
    return [f"{name} is nearly equal to {twin}" for name, twin in pairs.items()]


def earlier_twins(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return for each row a near-equal one of an earlier group, or -1.

    Comparing all pairs would take quadratic time. Each round sorts the rows by the
    sides of random planes that they lie on, which brings similar rows together
    (locality-sensitive hashing), and compares them block by block.
    """
    vectors -= vectors.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    has_contrast = lengths > _MIN_DEVIATION * vectors.shape[1] ** 0.5
    vectors *= has_contrast / lengths.clip(1)
    twins, best = np.full(len(vectors), -1), np.full(len(vectors), _NEAR_EQUAL)
    rng, centre = np.random.default_rng(0), vectors.mean(axis=0)
    for _ in range(_ROUNDS):
        planes = rng.standard_normal((vectors.shape[1], _CODE_BITS), np.float32)
        codes = (vectors @ planes > centre @ planes) @ (1 << np.arange(_CODE_BITS))
        order = np.lexsort((rng.random(len(codes)), codes))
        for block in np.array_split(order, -(-len(order) // _BLOCK)):
            own = vectors[block]
            similarity = (own @ own.T) * (groups[block, None] > groups[block])
            better = similarity.max(axis=1) > best[block]
            twins[block[better]] = block[similarity[better].argmax(axis=1)]
            best[block[better]] = similarity[better].max(axis=1)
    return twins
