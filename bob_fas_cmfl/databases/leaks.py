"""Finding captures that are in two groups, which makes error rates look too good."""

import hashlib
import math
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


def near_equal(thumbnails: Mapping[str, Sequence[tuple[str, bytes]]]) -> list[str]:
    """Return a line for each capture with a frame that an earlier group nearly has.

    ``thumbnails`` has each group's frames, with the names of their captures.
    """
    frames = [frame for own in thumbnails.values() for frame in own if frame[1]]
    if not frames:
        return []
    counts = [sum(1 for _, pixels in own if pixels) for own in thumbnails.values()]
    groups, titles = np.repeat(np.arange(len(counts)), counts), list(thumbnails)
    joined = np.frombuffer(b"".join(pixels for _, pixels in frames), np.uint8)
    twins = earlier_twins(joined.reshape(len(frames), -1), groups)

    def name(row: int) -> str:
        return f"{frames[row][0]} ({titles[groups[row]]})"

    pairs = {name(row): name(twins[row]) for row in np.flatnonzero(twins >= 0)}
    return [f"{own} is nearly equal to {twin}" for own, twin in pairs.items()]


def earlier_twins(thumbnails: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return for each row a near-equal one of an earlier group, or -1.

    Comparing all pairs would take quadratic time. Each round sorts the rows by the
    sides of random planes that they lie on, which brings similar rows together
    (locality-sensitive hashing), and compares them block by block. Only one block at a
    time is turned into floats, which take four times the memory.
    """
    rng, count = np.random.default_rng(0), len(thumbnails)
    twins, best = np.full(count, -1), np.full(count, _NEAR_EQUAL)
    blocks = math.ceil(count / _BLOCK)
    for codes in _hash_codes(np.array_split(thumbnails, blocks), rng):
        for block in np.array_split(np.lexsort((rng.random(count), codes)), blocks):
            own = _directions(thumbnails[block])
            similarity = own @ own.T
            similarity *= groups[block, None] > groups[block]
            highest = similarity.max(axis=1)
            better = highest > best[block]
            twins[block[better]] = block[similarity[better].argmax(axis=1)]
            best[block[better]] = highest[better]
    return twins


def _hash_codes(blocks: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return, for each round and row, its sides of that round's planes as bits."""
    total = np.sum([_directions(block).sum(axis=0) for block in blocks], axis=0)
    centre = total / sum(map(len, blocks))
    planes = rng.standard_normal((len(centre), _ROUNDS * _CODE_BITS), np.float32)
    sides = (_directions(block) @ planes > centre @ planes for block in blocks)
    bits = 1 << np.arange(_CODE_BITS, dtype=np.int32)
    return np.vstack([own.reshape(-1, _ROUNDS, _CODE_BITS) @ bits for own in sides]).T


def _directions(thumbnails: np.ndarray) -> np.ndarray:
    """Return vectors whose products are correlations, or 0 if a row lacks contrast."""
    vectors = thumbnails.astype(np.float32)
    vectors -= vectors.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    has_contrast = lengths > _MIN_DEVIATION * vectors.shape[1] ** 0.5
    vectors *= has_contrast / lengths.clip(1)
    return vectors
