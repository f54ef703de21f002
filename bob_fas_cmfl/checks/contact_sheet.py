"""One picture of many crops, to see at a glance whether faces and depth line up."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import cv2
import numpy as np
from bob.pipelines import Sample
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from bob_fas_cmfl.captures.capture import spread
from bob_fas_cmfl.captures.faces import Face, crop
from bob_fas_cmfl.captures.opening import capture_of
from bob_fas_cmfl.channels import COLOUR, DEPTH, PLANES
from bob_fas_cmfl.checks.inspection import attack_type_of
from bob_fas_cmfl.preprocessing.steps import usual_steps
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import PICTURE, PICTURE_MARK
from bob_fas_cmfl.util.progress import progress_bar

_SIDE, _CAPTION, _GAP = 128, 30, 6
_OVERLAY = "depth over colour"
_COLUMNS, _PER_GROUP = 8, 16


def write_contact_sheet(groups: Mapping[str, Sequence[Sample]], path: Path) -> None:
    """Draw the middle frame of some captures of each group and attack type."""
    chosen = [(g, s) for g, samples in groups.items() for s in _variety(samples)]
    steps, faces = usual_steps(size=_SIDE).values(), []
    with progress_bar("Crop", len(chosen), "capture") as bar:
        for _, sample in chosen:
            faces += crop(replace(capture_of(sample), frame_count=1).then(*steps))
            bar.update()
    channels = [c for c in PLANES if any(f.has_sensor(c) for f in faces)]
    channels += [_OVERLAY] * (DEPTH in channels)

    width, height = _SIDE + _GAP, len(channels) * _SIDE + _CAPTION + _GAP
    rows = max(1, -(-len(faces) // _COLUMNS))
    sheet = Image.new("RGB", (_COLUMNS * width, rows * height), "white")
    for position, ((group, sample), face) in enumerate(zip(chosen, faces, strict=True)):
        caption = (
            f"{group}: {attack_type_of(sample) or 'bona fide'}\n{str(sample.key)[-21:]}"
        )
        row, column = divmod(position, _COLUMNS)
        sheet.paste(_tile(face, channels, caption), (column * width, row * height))
    tags = PngInfo()
    tags.add_text("Software", PICTURE_MARK)
    kind = Image.registered_extensions()[path.suffix.lower()]
    with whole_file(path, PICTURE, has_faces=True) as draft:
        sheet.save(draft, kind, pnginfo=tags, comment=PICTURE_MARK)


def _variety(samples: Sequence[Sample]) -> list[Sample]:
    """Take from every type in turn, and from all over each type's list."""
    by_type: dict[str, list[Sample]] = {}
    for sample in samples:
        by_type.setdefault(attack_type_of(sample), []).append(sample)
    share = -(-_PER_GROUP // max(1, len(by_type)))
    picks = [[s[i] for i in spread(len(s), share)] for _, s in sorted(by_type.items())]
    in_turn = (sample for sample in chain(*zip_longest(*picks)) if sample is not None)
    return list(islice(in_turn, _PER_GROUP))


def _tile(face: Face, channels: Sequence[str], caption: str) -> Image.Image:
    tile = Image.new("RGB", (_SIDE, len(channels) * _SIDE + _CAPTION), "white")
    draw = ImageDraw.Draw(tile)
    draw.text((1, 1), caption, fill="black", spacing=2)
    for row, name in enumerate(channels):
        top = _CAPTION + row * _SIDE
        if failure := face.failure([COLOUR, DEPTH] if name == _OVERLAY else [name]):
            draw.rectangle((0, top, _SIDE, top + _SIDE), fill="mistyrose")
            lines = textwrap.wrap(failure, 22, max_lines=9)
            draw.text((3, top + 3), "\n".join(lines), fill="darkred", spacing=2)
        else:
            tile.paste(Image.fromarray(_pixels(face, name)), (0, top))
    return tile


def _pixels(face: Face, name: str) -> np.ndarray:
    if name != _OVERLAY:
        return face.load([name])[:3].transpose(1, 2, 0).squeeze()
    # The nearest place is red, and should be the tip of the nose.
    colours = cv2.applyColorMap(255 - _pixels(face, DEPTH), cv2.COLORMAP_TURBO)[
        ..., ::-1
    ]
    grey = face.load([COLOUR]).mean(axis=0)[..., None]
    return (0.4 * colours + 0.6 * 255 * grey / max(grey.max(), 1)).astype(np.uint8)
