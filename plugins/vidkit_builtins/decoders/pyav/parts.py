"""Decoding from several entries at once, each with a decoder of one thread.

A decoder's own threads wait for each other's frames, and take keyframes one at a time. These do
neither, but must keep what they decode until its turn, so they suit only small or few frames.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise, takewhile
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from vidkit_builtins.decoders.pyav.index import Index

T = TypeVar("T")
Server = Callable[[Sequence[int]], Iterator[T]]

# Work is counted in frames to decode, and a keyframe takes as long as several.
_KEYFRAME_WORK, _LEAST_WORK = 8, 32
_MOST_WAITING_BYTES = 160 * 2**20
# Decoding this far ahead evens out a user of the frames who is slower only now and then.
_AHEAD_BYTES, _MOST_AHEAD = 48 * 2**20, 8


def parts_of(
    index: Index, indices: Sequence[int], frame_bytes: int, threads: int
) -> list[Sequence[int]]:
    """The frames in parts that need nothing of each other, or none if that would not pay."""
    if index.checksums is not None or not len(indices):
        return []
    frames = np.asarray(indices)
    places = index.entry_place(frames)
    lasts = np.flatnonzero(np.diff(places, append=len(index.entries)))
    work = np.cumsum(frames[lasts] - index.entry_frames[places[lasts]] + _KEYFRAME_WORK)
    ends = lasts[np.diff(work // _LEAST_WORK, prepend=0) > 0] + 1
    cuts = sorted({0, *ends.tolist(), len(frames)})
    waiting_bytes = (threads + 1) * int(np.diff(cuts).max()) * frame_bytes
    if len(cuts) <= 2 * threads or waiting_bytes > _MOST_WAITING_BYTES:
        return []
    return [indices[start:stop] for start, stop in pairwise(cuts)]


def side_by_side(
    servers: Sequence[Server[T]], parts: Sequence[Sequence[int]], frame_bytes: int
) -> Iterator[T]:
    """What any of the servers gives for each part, in order."""
    idle: SimpleQueue[Server[T]] = SimpleQueue()
    for server in servers:
        idle.put(server)
    is_wanted = True

    def serve(part: Sequence[int]) -> deque[T]:
        server = idle.get()
        try:
            return deque(takewhile(lambda _: is_wanted, server(part)))
        finally:
            idle.put(server)

    ahead = min(_AHEAD_BYTES // (frame_bytes * max(map(len, parts))), _MOST_AHEAD)
    threads = ThreadPoolExecutor(len(servers), "vidkit-parts")
    try:
        requests = (threads.submit(serve, part) for part in parts)
        coming = deque(islice(requests, max(ahead, len(servers))))
        while coming:
            coming.extend(islice(requests, 1))
            served = coming.popleft().result()
            while served:
                yield served.popleft()
    finally:
        is_wanted = False
        threads.shutdown(cancel_futures=True)
