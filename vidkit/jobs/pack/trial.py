"""Packing a few frames, to tell a pack's size and quality before it is made."""

import io
import math
from dataclasses import dataclass

import numpy as np

from vidkit.host.components import Pixels, Progress
from vidkit.jobs.pack.codec import GROUP, PartReader, shrunk, write_part
from vidkit.jobs.pack.index import SAMPLE, Numbers
from vidkit.jobs.pack.settings import Storage
from vidkit.video.video import Video

_GROUPS_TRIED = 6
# A picture's entries in the MP4's tables and in the index.
_BYTES_TO_LIST_A_PICTURE = 14


@dataclass(frozen=True, eq=False)
class PackedFrame:
    """A frame as the source has it, at the pack's size, and as the pack gives it."""

    index: int
    original: Pixels
    packed: Pixels

    @property
    def psnr_db(self) -> float:
        error = float(np.square(self.original.astype(np.float32) - self.packed).mean())
        return 10 * math.log10(255**2 / error) if error else math.inf


def compare(video: Video, storage: Storage, index: int) -> PackedFrame:
    """The stored frame that is nearest to `index`, encoded just as in the pack."""
    frames = storage.frames_of(video)
    place = int(np.abs(video.info.seconds[frames] - video.info.seconds[index]).argmin())
    group, file = frames[place - place % GROUP :][:GROUP], io.BytesIO()
    _, checksum = write_part(file, video, group, _silent(storage), lambda done, total: None)
    number = int(frames[place])
    [packed] = PartReader(file, video.info.name, checksum).read([number])
    [original] = video.stream([number])
    return PackedFrame(number, shrunk(original.pixels, storage.size_of(video.info)), packed)


def estimate_bytes(video: Video, storage: Storage, progress: Progress) -> float:
    frames, file = storage.frames_of(video), io.BytesIO()
    index, _ = write_part(file, video, _some_groups(frames), _silent(storage), progress)
    each = float(np.diff(index.ends)[:-1].mean()) + _BYTES_TO_LIST_A_PICTURE
    start, end = video.info.span_seconds(video.stretch)
    sound = storage.sound * (end - start) * storage.sample_rate * storage.channels * SAMPLE.itemsize
    return file.tell() + each * (len(frames) - len(index.stored)) + sound


def _some_groups(frames: Numbers) -> Numbers:
    groups = np.arange(len(frames)) // GROUP
    chosen = np.linspace(0, groups[-1], _GROUPS_TRIED).round()
    return frames[np.isin(groups, chosen)]


def _silent(storage: Storage) -> Storage:
    return storage.model_copy(update={"sound": False})
