"""Asking OpenCV and decord for frames the way their users do, each in a worker process."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidkit.errors import SourceError
from vidkit.host.components import Pixels, Progress
from vidkit.host.info import VideoInfo
from vidkit.video.cursors import Cursor, DecordCursor, OpenCVCursor
from vidkit.workers import WorkerError
from vidkit.workers.worker import call_isolated

_LONGEST_SIDE = 400
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_BEAT_SECONDS = 0.1


class Glimpse(NamedTuple):
    #: The whole frame's height and width.
    size: tuple[int, int]
    checksum: int
    thumbnail: Pixels

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        pixels = np.ascontiguousarray(pixels)
        height, width = pixels.shape[:2]
        factor = -(-max(height, width) // _LONGEST_SIDE)
        thumbnail = np.asarray(Image.fromarray(pixels).reduce(factor))
        return cls((height, width), zlib.crc32(pixels.data), thumbnail)

    def luma(self) -> NDArray[np.float32]:
        return np.asarray(np.einsum("yxc,c->yx", self.thumbnail.astype(np.float32), _LUMA))

    def levels_from(self, other: "Glimpse") -> float:
        """The mean difference in brightness from a frame of the same size."""
        return float(np.abs(self.luma() - other.luma()).mean())


class Peer(NamedTuple):
    label: str
    module: str
    open: Callable[[Path], Cursor]


PEERS = {
    "opencv": Peer("OpenCV", "cv2", OpenCVCursor),
    "decord": Peer("decord", "decord", partial(DecordCursor, threads=0)),
}


@dataclass(frozen=True)
class Answer:
    """What a peer gave for each frame number, or why it gave nothing."""

    frames: dict[int, Glimpse | None] = field(default_factory=dict)
    frame_count: int | None = None
    failure: WorkerError | None = None
    installed: bool = True


def choose_probes(info: VideoInfo, count: int) -> list[int]:
    """The frames where seeking goes wrong first (ends, keyframes, pauses) and others, shuffled."""
    rng = np.random.default_rng(0)
    last = info.frame_count - 1
    keyframes = rng.permutation([] if info.keyframes is None else info.keyframes)[: count // 8]
    around = [int(keyframe) + step for keyframe in keyframes for step in (-1, 0, 1)]
    if info.variable_rate:
        around.insert(0, int(np.diff(info.seconds).argmax()) + 1)
    others = rng.choice(info.frame_count, min(count, info.frame_count), replace=False).tolist()
    chosen = dict.fromkeys(index for index in (last, 0, *around, *others) if 0 <= index <= last)
    return [int(index) for index in rng.permutation(list(chosen)[:count])]


def ask_peers(
    path: Path, indices: Sequence[int], timeout_seconds: float, beat: Callable[[], None]
) -> dict[str, Answer]:
    """Calls `beat` while it waits, so that a peer's hang is not taken for its caller's."""
    with ThreadPoolExecutor(1) as thread:
        asked = {
            name: thread.submit(ask, peer, path, indices, timeout_seconds)
            for name, peer in PEERS.items()
        }
        while wait(asked.values(), _BEAT_SECONDS).not_done:
            beat()
    return {name: answer.result() for name, answer in asked.items()}


def ask(peer: Peer, path: Path, indices: Sequence[int], timeout_seconds: float) -> Answer:
    if not find_spec(peer.module):
        return Answer(installed=False)
    try:
        return call_isolated(
            peer.label, _seek_all, peer, path, indices, timeout_seconds=timeout_seconds
        )
    except WorkerError as error:
        return Answer(failure=error)


def _seek_all(peer: Peer, path: Path, indices: Sequence[int], *, progress: Progress) -> Answer:
    cursor = peer.open(path)
    frames: dict[int, Glimpse | None] = {}
    for index in indices:
        progress(len(frames), len(indices))
        try:
            cursor.seek(index)
            frames[index] = Glimpse.of(cursor.next())
        except SourceError:
            frames[index] = None
    return Answer(frames, cursor.frame_count)
