"""Noticing a file that is shorter than its container says.

FFmpeg plays what is left of such a file without an error. Durations are too rough to
show a small loss, so the sizes in the container's outermost headers are read.
"""

from pathlib import Path
from typing import BinaryIO

from bob_fas_cmfl.errors import CaptureError

_MP4_CONTENT = (b"mdat", b"moov", b"moof", b"meta")
_MP4_STARTS = (b"ftyp", b"wide", b"free", b"skip", *_MP4_CONTENT)
_EBML, _SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
_ASF, _ASF_FILE_PROPERTIES = (
    bytes.fromhex("3026b275"),
    bytes.fromhex("a1dcab8c47a9cf11"),
)
_HEAD_BYTES = 4096


def check_complete(path: Path) -> None:
    """Refuse an MP4, MOV, HEIF, Matroska, AVI or WMV file that ends too early."""
    with path.open("rb") as file:
        head, size = file.read(_HEAD_BYTES), file.seek(0, 2)
        if head[4:8] in _MP4_STARTS:
            stated = _mp4_length(file)
        elif head.startswith(b"RIFF"):
            stated = _riff_length(file)
        elif head.startswith(_EBML):
            stated = _matroska_length(head)
        elif head.startswith(_ASF):
            stated = _asf_length(head)
        else:
            return
    if size < stated:
        raise CaptureError(
            f"{path} is cut short: it has {size:,} of its {stated:,} bytes; copy it "
            "again"
        )


def _mp4_length(file: BinaryIO) -> int:
    """Return where the last box with content ends. Phones append other data."""
    position = end = 0
    while len(header := _read_at(file, position, 16)) >= 8:
        size = int.from_bytes(header[:4], "big")
        if size == 1:
            size = int.from_bytes(header[8:], "big")
        if size < 8 or size >> 60:  # 0 stands for the rest of the file.
            break
        position += size
        if header[4:8] in _MP4_CONTENT:
            end = position
    return end


def _riff_length(file: BinaryIO) -> int:
    """Return where the last RIFF chunk ends. An AVI file past 1 GB has several."""
    end = 0
    while (header := _read_at(file, end + end % 2, 8)).startswith(b"RIFF"):
        size = int.from_bytes(header[4:], "little")
        if size == 2**32 - 1:  # It was written to a pipe.
            break
        end += end % 2 + 8 + size
    return end


def _matroska_length(head: bytes) -> int:
    before, _, after = head.partition(_SEGMENT)
    if not after:
        return 0
    # The size's leading zeros count its bytes. A live recording sets every bit.
    width = 9 - after[0].bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(after[:width], "big") & unknown
    return 0 if size == unknown else len(before) + len(_SEGMENT) + width + size


def _asf_length(head: bytes) -> int:
    properties = head.partition(_ASF_FILE_PROPERTIES)[2]
    is_broadcast = int.from_bytes(properties[80:81], "little") & 1
    return 0 if is_broadcast else int.from_bytes(properties[32:40], "little")


def _read_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(min(position, file.seek(0, 2)))
    return file.read(count)
