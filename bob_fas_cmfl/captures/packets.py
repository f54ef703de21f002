"""Which of a video's packets a frame needs, where the bitstream proves it.

A container's key-frame flags and timestamps can be wrong, and a packet can hold two
pictures or none. So packets are skipped only if every picture stands alone, as in
Motion JPEG, or if the headers of an H.264 or HEVC stream confirm the container. The
numbers of the NAL unit types are those of table 7-1 in ITU-T H.264 and H.265.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Where the codec's configuration record keeps the size of a NAL unit's length field.
_LENGTH_FIELD = {"h264": 4, "hevc": 21}
# Neither standard lets a decoder hold back more pictures.
_MAX_REORDERING = 16


@dataclass(slots=True)
class Packet:
    """What the headers say of one packet.

    Attributes
    ----------
    time
        The presentation timestamp.
    is_shown
        False for a picture that an edit list hides.
    pictures
        How many pictures start in it.
    is_entry
        Whether decoding can start here, and give every later picture exactly.
    is_reference
        Whether pictures of its own temporal ``layer`` can depend on it. Those of a
        higher layer always can.
    is_irregular
        Whether it is damaged or joins two streams, so that pictures may be dropped.
    parameter_sets
        The decoder settings that it carries, if any.
    """

    time: int
    is_shown: bool
    pictures: int = 0
    is_entry: bool = False
    is_reference: bool = False
    layer: int = 0
    is_irregular: bool = False
    parameter_sets: bytes = b""


@dataclass
class PacketIndex:
    """The packets of a video in which each holds exactly one frame."""

    packets: Sequence[Packet]
    #: The position of each frame's packet, in the order in which they are shown.
    frames: list[int] = field(init=False)

    def __post_init__(self) -> None:
        shown = (i for i, packet in enumerate(self.packets) if packet.is_shown)
        self.frames = sorted(shown, key=lambda i: self.packets[i].time)

    @classmethod
    def build(cls, packets: Iterable[Any], codec: Any) -> "PacketIndex | None":
        """Return the index, or ``None`` if only decoding can tell the frames apart."""
        described = list(_describe(packets, codec))
        if not described or not described[0].is_entry:
            return None
        index = cls(described)
        settings = {packet.parameter_sets for packet in described}
        times = np.array([described[position].time for position in index.frames])
        in_file_order = np.argsort(np.argsort(index.frames))
        moves = np.abs(in_file_order - np.arange(len(times)))
        is_regular = (
            all(p.pictures == 1 and not p.is_irregular for p in described)
            and settings <= {b"", described[0].parameter_sets}
            and (np.diff(times) > 0).all()
            and (moves <= 2 * _MAX_REORDERING).all()
            # Pictures that are shown before the first entry cannot be decoded.
            and (times >= described[0].time).all()
            # A stream that was copied out of an AVI file has lost its display order.
            and (moves.any() or not codec.has_b_frames)
        )
        return index if is_regular else None

    def runs(self, numbers: Sequence[int]) -> Iterator[set[int]]:
        """Yield the positions of the packets to decode, for one entry after another."""
        packets, wanted = self.packets, {self.frames[number] for number in numbers}
        entries = [i for i, packet in enumerate(packets) if packet.is_entry]
        top_layer = max(packet.layer for packet in packets)
        spans: list[list[int]] = []
        for position in sorted(wanted):
            nearest = bisect_right(entries, position) - 1
            # A picture that is shown before its entry depends on the previous one.
            while nearest and packets[entries[nearest]].time > packets[position].time:
                nearest -= 1
            start = entries[nearest]
            while spans and start <= spans[-1][1]:
                start = min(start, spans.pop()[0])
            spans.append([start, position])
        # The first packet can carry settings that hold for the whole stream.
        for start, end in spans if spans[0][0] == 0 else [[0, 0], *spans]:
            yield {
                i
                for i in range(start, end + 1)
                if i in wanted
                or packets[i].is_reference
                or packets[i].layer < top_layer
            } | {start}


def _describe(packets: Iterable[Any], codec: Any) -> Iterator[Packet]:
    record, place = codec.extradata or b"", _LENGTH_FIELD.get(codec.name, 0)
    has_units = 0 < place < len(record) and record[0] == 1
    read_unit = _read_h264 if codec.name == "h264" else _read_hevc
    for packet in packets:
        described = Packet(packet.pts or 0, not packet.is_discard)
        if has_units:
            content, length_bytes = memoryview(packet), (record[place] & 3) + 1
            while len(content) > length_bytes:
                end = length_bytes + int.from_bytes(content[:length_bytes], "big")
                described.is_irregular |= end > len(content)
                read_unit(content[length_bytes:end], described)
                content = content[end:]
        elif codec.codec.intra_only:
            described.pictures, described.is_entry = 1, True
        yield described


def _read_h264(unit: memoryview, packet: Packet) -> None:
    if len(unit) < 2:
        return
    kind = unit[0] & 0x1F
    if kind in (1, 5):  # A slice, whose first bit is set if it starts a picture.
        packet.pictures += unit[1] >> 7
        packet.is_entry = kind == 5
        packet.is_reference = bool(unit[0] >> 5)
    elif kind in (7, 8):
        packet.parameter_sets += unit


def _read_hevc(unit: memoryview, packet: Packet) -> None:
    # Higher layers hold another view or alpha, and are not decoded.
    if len(unit) < 2 or unit[0] & 1 or unit[1] >> 3:
        return
    kind = unit[0] >> 1
    packet.is_irregular |= kind in (16, 17, 18, 36, 37)
    if kind < 32 and len(unit) > 2:
        packet.pictures += unit[2] >> 7
        packet.is_entry = kind in (19, 20, 21)
        packet.is_reference = kind > 14 or kind % 2 == 1
        packet.layer = unit[1] & 7
    elif kind in (32, 33, 34):
        packet.parameter_sets += unit
