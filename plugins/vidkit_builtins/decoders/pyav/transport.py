"""Where an MPEG transport stream has lost data, told from where recordings were joined."""

import numpy as np

from vidkit_builtins.decoders.pyav.headers.base import ENTRY
from vidkit_builtins.decoders.pyav.packets import (
    INCOMPLETE,
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    Packets,
)
from vidkit_builtins.decoders.pyav.source import SourceFile

#: The sizes that its cells come in, and where in each the header begins.
CELL_LAYOUTS = {188: 0, 192: 4, 204: 0}
# FFmpeg flags a packet up to this many before the break in the cells' counter.
_FLAG_LEAD = 3
_SYNC = 0x47


def holes_in(file: SourceFile, packets: Packets) -> list[int]:
    """The packets that follow missing data."""
    flagged = set(np.flatnonzero(packets.flagged(INCOMPLETE)[:-1]).tolist())
    if len(flagged) > len(packets) / 5:  # a muxer that does not count
        return []
    holes = set()
    is_start = packets.flagged(ENTRY | KEYFRAME)
    # FFmpeg does not flag every break, so look wherever time skips too.
    for number in flagged | {max(0, skip - _FLAG_LEAD) for skip in _after_skips(packets)}:
        nearby = np.arange(number, min(number + _FLAG_LEAD + 2, len(packets)))
        nearby = nearby[packets.position[nearby] != MISSING]
        places = packets.position[nearby]
        breaks = _breaks(file, places.tolist()) if len(nearby) else []
        if number in flagged and not breaks and not is_start[number + 1 :][:_FLAG_LEAD].any():
            holes.add(number + 1)
        for place, is_garbled in breaks:
            following = int(nearby[places < place][-1]) + 1
            # The counter also skips at a join, which lies just before a keyframe.
            if is_garbled or place not in places[is_start[nearby]]:
                holes.add(following)
    return sorted(holes)


def _after_skips(packets: Packets) -> set[int]:
    """Where a steady clock leaves out a few frames."""
    known = np.flatnonzero(packets.dts != MISSING)
    steps = np.diff(packets.dts[known]) / np.diff(known)
    usual = np.median(steps) if len(steps) else 0
    skips = known[1:][(steps > 1.4 * usual) & (steps < MOST_REORDERED * usual)]
    return set(skips.tolist()) if len(skips) <= 2 + len(packets) / 100 else set()


def _breaks(file: SourceFile, places: list[int]) -> list[tuple[int, bool]]:
    """Where the video's counter skips between those places, and whether garbage lies there."""
    for size, lead in CELL_LAYOUTS.items():
        if all((place - places[0]) % size == 0 for place in places):
            data = file.bytes_at(places[0], max(0, places[-1] - places[0]) + size)
            cells = np.frombuffer(data, np.uint8, len(data) // size * size).reshape(-1, size)
            sync, high, low, control = cells[:, lead : lead + 4].T.astype(np.int64)
            stream = high % 32 * 256 + low
            own = np.flatnonzero((sync == _SYNC) & (stream == stream[:1]) & (control & 0x10 > 0))
            skips = np.flatnonzero(np.diff(control[own]) % 16 != 1)
            return [
                (places[0] + size * after, bool((sync[before:after] != _SYNC).any()))
                for before, after in zip(own[skips].tolist(), own[skips + 1].tolist(), strict=True)
            ]
    return []
