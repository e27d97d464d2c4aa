"""Reading a part: only the wanted pictures' bytes reach the decoder, and each is checked first."""

import threading
import zlib
from collections.abc import Sequence
from typing import IO

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from vidkit.errors import DamagedFrameError, FrameIndexError, NoSoundError, OptionError
from vidkit.host.components import Pixels, Reader
from vidkit.jobs.pack.index import FULL_SCALE, SAMPLE, Index, damaged
from vidkit.jobs.pack.pictures import decoder, to_rgb
from vidkit.video.sound import Sound


class PartReader(Reader):
    def __init__(self, file: IO[bytes], name: str, checksum: int) -> None:
        self._file, self._name = file, name
        self._index = Index.read(file, name, checksum)
        self.info = self._index.info
        self._codec = decoder(self._index.codec, self._index.extradata)
        self._decoded, self._reformatter = -1, VideoReformatter()
        self._lock = threading.Lock()

    def nearest_held(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        index, seconds = self._index, self.info.seconds
        if len(index.stored) + len(index.lost) == len(index.frames):
            return indices
        kept = np.sort(np.concatenate([index.stored, index.lost]))
        # Of two that are equally near but for rounding, the earlier.
        halfway = (seconds[kept[:-1]] + seconds[kept[1:]]) / 2 + 1e-6
        inside = (indices >= index.frames.start) & (indices < index.frames.stop)
        return np.where(inside, kept[halfway.searchsorted(seconds[indices])], indices)

    def read(self, indices: Sequence[int]) -> Pixels:
        height, width = self.info.height, self.info.width
        pixels = np.empty((len(indices), height, width, 3), np.uint8)
        with self._lock:
            for target, number in zip(pixels, indices, strict=True):
                picture = self._picture(self._place(number))
                target[:] = to_rgb(picture, self._reformatter)[:height, :width]
        return pixels

    def sound(
        self,
        start_seconds: float,
        end_seconds: float,
        sample_rate: int | None,
        channels: int | None,
    ) -> Sound:
        stored = self._index.sound
        if isinstance(stored, str):
            raise NoSoundError(stored)
        for option, asked in {"sample_rate": sample_rate, "channels": channels}.items():
            if asked not in (None, stored[option]):
                raise OptionError(
                    f"{option}={asked} was asked of a pack made with {option}={stored[option]}. "
                    "Ask for that, or pack again.",
                    option=option,
                )
        rate, origin = stored["sample_rate"], stored["first_sample"]
        first = max(round(start_seconds * rate) - origin, 0)
        stop = max(round(min(end_seconds * rate, origin + stored["samples"])) - origin, first)
        seconds, before = range(first // rate, -(-stop // rate)), len(self._index.stored) + 2
        with self._lock:
            data = b"".join(self._block(before + each) for each in seconds if first < stop)
        samples = np.frombuffer(data, SAMPLE).reshape(-1, stored["channels"])
        window = samples[first % rate :][: stop - first].T.astype(np.float32, order="C")
        return Sound(window / np.float32(FULL_SCALE), rate, (origin + first) / rate)

    def close(self) -> None:
        self._file.close()

    def _place(self, number: int) -> int:
        stored, frames = self._index.stored, self._index.frames
        place = int(stored.searchsorted(number))
        if place < len(stored) and stored[place] == number:
            return place
        if number in frames:
            raise DamagedFrameError(
                f"Frame {number} of {self.info.name} did not decode when it was packed."
            )
        raise FrameIndexError(
            f"Frame {number} of {self.info.name} is not in the pack, which holds frames "
            f"{frames[0]} to {frames[-1]} for this row. Read the original for the others."
        )

    def _picture(self, place: int) -> av.VideoFrame:
        if not place:  # Reading every frame thus checks the container too.
            self._block(0)
            self._block(len(self._index.stored) + 1)
        keyframe = place - place % self._index.group
        first = self._decoded + 1 if keyframe <= self._decoded < place else keyframe
        frame: av.VideoFrame
        for each in range(first, place + 1):
            [frame] = self._codec.decode(av.Packet(self._block(each + 1)))
            self._decoded = each
        return frame

    def _block(self, number: int) -> bytes:
        ends = self._index.ends
        start = self._file.seek(int(ends[number - 1]) if number else 0)
        data = self._file.read(int(ends[number]) - start)
        if zlib.crc32(data) != self._index.checksums[number]:
            raise damaged(self._name, f"bytes {start:,} to {ends[number]:,} are altered")
        return data
