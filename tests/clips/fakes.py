"""Videos that exist only in memory, and components that misbehave on request."""

from collections.abc import Callable

import numpy as np

import vidkit
from vidkit.errors import DamagedFrameError
from vidkit.testing import paint_number, read_number


def info_of(frame_count, fps=30.0):
    return vidkit.VideoInfo.at_constant_rate(
        name="clip.mp4", frame_count=frame_count, fps=fps, height=96, width=128
    )


def choose(name, frame_count, source_fps=30.0, *, seed=0, **options):
    """The indices that a sampler picks, as lists."""
    sampler = vidkit.sampler(name, **options)
    return sampler.indices(info_of(frame_count, source_fps), np.random.default_rng(seed)).tolist()


#: Makes the whole painted frame the clip, so that its number can be read back.
WHOLE_FRAME = {"name": "resize_crop", "short_side": 48, "crop": "none", "normalize": False}


def numbers_in(data):
    """The numbers painted on `(clips, 3, T, h, w)` in [0, 1]."""
    frames = np.moveaxis(np.asarray(data), 1, -1) * 255
    return [[read_number(frame) for frame in clip] for clip in frames]


class PaintedDecoder(vidkit.Decoder):
    """Ignores its source and paints numbered frames, of which some are lost."""

    name = "painted"

    frame_count: int = 300
    height: int = 48
    width: int = 64
    lost: frozenset[int] = frozenset()
    on_read: Callable = lambda index: None

    def open(self, source):
        return _PaintedReader(self)


class _PaintedReader(vidkit.Reader):
    def __init__(self, decoder):
        self.decoder = decoder
        self.info = vidkit.VideoInfo.at_constant_rate(
            name="painted", fps=30, **decoder.model_dump(include={"frame_count", "height", "width"})
        )

    def read(self, indices):
        if self.decoder.lost.intersection(indices):
            raise DamagedFrameError("lost")
        for index in indices:
            self.decoder.on_read(index)
        return np.stack([paint_number(i, self.info.height, self.info.width) for i in indices])


class Chooses(vidkit.Sampler):
    name = "chooses"

    frames: object

    def indices(self, info, rng):
        return self.frames


class Makes(vidkit.Transform):
    name = "makes"

    make: Callable

    def apply(self, frames, rng):
        return self.make(frames)
