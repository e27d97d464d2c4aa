"""Taking a remote MP4's index from its tables, and checking each group of pictures on first use.

A *group* is the packets from one keyframe up to the next. A check only confirms that the tables
describe it rightly, and that it looks intact. If it fails, the caller scans the whole file.
"""

from collections.abc import Callable

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext

from vidkit_builtins.decoders.pyav.bitstream import (
    DISPOSABLE,
    ENTRY_POINT,
    NO_PICTURE,
    PERIOD,
    BadHeaderError,
    NeedsDecodingError,
)
from vidkit_builtins.decoders.pyav.container import SourceFile
from vidkit_builtins.decoders.pyav.h26x import NalReader
from vidkit_builtins.decoders.pyav.headers import header_reader
from vidkit_builtins.decoders.pyav.mp4_tables import blocks, columns
from vidkit_builtins.decoders.pyav.packets import (
    KEYFRAME,
    UNCHECKED,
    Integers,
    Packets,
    ParameterSetLog,
    mark_of,
)
from vidkit_builtins.decoders.pyav.session import DecodeSession

#: In an MP4, these have one frame in each packet, and a keyframe has all the settings it needs.
_CODECS = ("h264", "hevc", "av1", "vp9")
# A splice or a packet without a picture is often squeezed in with a shorter duration than this.
_SHORTEST_USUAL_STEP = 0.25


def listed_packets(session: DecodeSession, report: Callable[[int], None]) -> Packets | None:
    """Return the packets as the tables list them, or `None` if the file needs a scan.

    The first group and the last are checked at once, and so is any that the tables make suspect.
    """
    file = session.file
    if session.codec.codec.canonical_name not in _CODECS:
        return None
    try:
        position, size, pts, dts, duration, flags = columns(session)
    except (NeedsDecodingError, IndexError, ValueError, av.FFmpegError):
        file.check()
        return None
    keys = np.flatnonzero(flags & KEYFRAME)
    if not flags[0] & KEYFRAME or position[-1] + size[-1] > file.size:
        return None
    if (np.maximum.reduceat(pts, keys)[:-1] >= np.minimum.reduceat(pts, keys)[1:]).any():
        return None
    flags[keys] |= ENTRY_POINT
    shown = np.argsort(pts, kind="stable")
    order, mark = np.argsort(shown), np.full(len(size), UNCHECKED)
    packets = Packets(ParameterSetLog(), order, position, size, pts, dts, duration, flags, mark)
    steps = np.diff(pts[shown])
    short = np.flatnonzero(steps <= _SHORTEST_USUAL_STEP * np.median(steps))
    suspects = [0, *shown[short], *shown[short + 1], len(size) - 1]
    groups = np.unique(keys.searchsorted(suspects, "right") - 1)
    if 2 * np.add.reduceat(size, keys)[groups].sum() > size.sum():
        return None  # A scan costs little more.
    # If any packets lack a picture, the smallest is likely to be one of them.
    if not _has_picture(file, session.codec, packets, int(size.argmin())):
        return None
    checks = (check_group(file, session.codec, packets, key, report) for key in keys[groups])
    return packets if all(checks) else None


def check_group(
    file: SourceFile,
    codec: VideoCodecContext,
    packets: Packets,
    number: int,
    report: Callable[[int], None] = lambda _: None,
) -> bool:
    """Read the group that holds a packet. If it passes, fill in its marks and flags."""
    bounds = np.append(np.flatnonzero(packets.flags & KEYFRAME), len(packets))
    start, stop = bounds[bounds.searchsorted(number, "right") - 1 :][:2].tolist()
    # A loss at a group's end shows only in the next keyframe.
    rows = slice(start, min(stop + 1, len(packets)))
    try:
        flags, order, mark = _read_headers(file, codec, packets, rows, report)
    except (BadHeaderError, NeedsDecodingError, IndexError):
        return False
    shown = np.argsort(packets.pts[rows], kind="stable")
    steps = np.diff(order[shown])
    # Cutting a stream leaves gaps among a group's last frames, which is no damage.
    inner = steps[: max(0, stop - start - 1 - packets.reorder_depth)]
    is_sound = (
        np.array_equal(flags & ~DISPOSABLE, packets.flags[rows] & ENTRY_POINT)
        and (steps > 0).all()
        and len(np.unique(inner[inner < PERIOD // 8])) <= 1
        and (codec.name != "hevc" or mark.all())  # See `blank_ends`.
    )
    if is_sound:
        packets.flags[start:stop] |= flags[: stop - start]
        packets.mark[start:stop] = mark[: stop - start]
    return bool(is_sound)


def _has_picture(file: SourceFile, codec: VideoCodecContext, packets: Packets, number: int) -> bool:
    try:
        flags, _, _ = _read_headers(file, codec, packets, slice(number, number + 1), lambda _: None)
    except (BadHeaderError, NeedsDecodingError, IndexError):
        return False
    return not flags[0] & NO_PICTURE


def _read_headers(
    file: SourceFile,
    codec: VideoCodecContext,
    packets: Packets,
    rows: slice,
    report: Callable[[int], None],
) -> Integers:
    """Return the flags, order keys and marks of those packets, or raise if settings change."""
    headers, settings, found = header_reader(codec), ParameterSetLog(), []
    assert headers is not None
    # The decoder, too, gets the first packet before any other.
    headers.read(file.bytes_at(int(packets.position[0]), int(packets.size[0])))
    settings.note(0, headers.parameter_sets, is_entry=False)
    headers.parameter_sets.clear()
    headers.reset()
    position, size = packets.position[rows], packets.size[rows]
    for part in blocks(position):
        starts = position[part] - position[part.start]
        ends = starts + size[part]
        block = file.bytes_at(int(position[part.start]), int(ends[-1]))
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            flags, order = headers.read(data := block[start:end])
            if headers.parameter_sets:
                flags &= ~DISPOSABLE
                settings.note(1, headers.parameter_sets, is_entry=False)
                headers.parameter_sets.clear()
            found.append((flags, order, mark_of(data)))
        report(int(position[part.stop - 1]))
    if settings.changes or (isinstance(headers, NalReader) and headers.has_ended):
        raise NeedsDecodingError
    return np.array(found, np.int64).T
