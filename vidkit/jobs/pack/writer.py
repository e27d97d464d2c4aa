"""Writing a part: an MP4 that any player reads, then the sound and the index."""

import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice, pairwise
from typing import IO, Any

import av
import cv2
import numpy as np

from vidkit.errors import DamagedFrameError, NoSoundError, SourceError, VidkitWarning
from vidkit.host.components import Pixels, Progress
from vidkit.jobs.pack.index import (
    BOX_HEADER_BYTES,
    FULL_SCALE,
    SAMPLE,
    Index,
    Numbers,
    free_box_header,
)
from vidkit.jobs.pack.pictures import GROUP, Converters, encode, encoder_name, set_up
from vidkit.jobs.pack.settings import Storage
from vidkit.video.video import Video

_CLOCK = Fraction(1, 30_000)
_LONGEST_STEP_TICKS = 2**30
# Players leave out a last picture that lasts no time.
_LAST_TICKS = 1000
_SOUND_SECONDS_AT_ONCE = 120


def shrunk(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    if pixels.shape[1::-1] == size:
        return pixels
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def write_part(
    file: IO[bytes], video: Video, frames: Numbers, storage: Storage, progress: Progress
) -> tuple[Index, int]:
    """Store those frames in an empty file. Returns the index and its checksum."""
    size = storage.size_of(video.info)
    stored = _write_pictures(file, video, frames, storage, progress)
    file.seek(0)
    with av.open(file, "r", format="mp4") as container:
        context = container.streams.video[0].codec_context
        codec, extradata = context.name, context.extradata or b""
        spans = [(each.pos or 0, each.size) for each in container.demux() if each.size]
    ends = [spans[0][0], *(start + length for start, length in spans), file.seek(0, 2)]
    sound: dict[str, int] | str = (
        f"{video.info.name} was packed without sound. Pack it again with sound=True."
    )
    if storage.sound:
        sound = _write_sound(file, video, storage, ends, progress)
    file.seek(0)
    checksums = [zlib.crc32(file.read(end - start)) for start, end in pairwise([0, *ends])]
    index = Index(
        info=replace(video.info, width=size[0], height=size[1], bit_depth=8),
        frames=video.stretch,
        stored=stored,
        lost=np.setdiff1d(frames, stored),
        ends=np.array(ends),
        checksums=np.array(checksums),
        codec=codec,
        group=GROUP,
        extradata=extradata,
        sound=sound,
    )
    return index, index.append_to(file)


def _write_pictures(
    file: IO[bytes], video: Video, frames: Numbers, storage: Storage, progress: Progress
) -> Numbers:
    size = storage.size_of(video.info)
    # The colour planes need even sides.
    margins = (0, size[1] % 2, 0, size[0] % 2)
    padded = (
        (frame, cv2.copyMakeBorder(shrunk(frame.pixels, size), *margins, cv2.BORDER_REPLICATE))
        for frame in video.stream(frames)
    )
    stored: list[int] = []
    with av.open(file, "w", format="mp4") as container:
        stream: Any = container.add_stream(encoder_name(storage.quality))
        set_up(stream.codec_context, size[0] + margins[3], size[1] + margins[1])
        stream.time_base = _CLOCK
        converters, tick, shown = Converters(), -1, 0.0
        while group := list(islice(padded, GROUP)):
            pixels = [np.asarray(each, np.uint8) for _, each in group]
            packets = encode(pixels, storage.quality, converters)
            for (frame, _), packet in zip(group, packets, strict=True):
                # These times are for players only. The index has the exact ones.
                step = round((float(frame.seconds) - shown) / _CLOCK) if stored else 1
                tick, shown = tick + min(max(step, 1), _LONGEST_STEP_TICKS), float(frame.seconds)
                packet.stream, packet.time_base = stream, _CLOCK
                packet.pts, packet.dts, packet.duration = tick, tick, _LAST_TICKS
                container.mux(packet)
                stored.append(int(frame.indices))
            progress(len(stored), len(frames))
        if not stored:
            raise DamagedFrameError(
                f"{video.info.name} is damaged: none of its frames {frames[0]} to {frames[-1]} "
                "decodes."
            )
    return np.array(stored)


def _write_sound(
    file: IO[bytes], video: Video, storage: Storage, ends: list[int], progress: Progress
) -> dict[str, int] | str:
    """Append the stretch's sound, and its blocks to `ends`. Bad sound does not cost the frames."""
    rate, width = storage.sample_rate, storage.channels * SAMPLE.itemsize
    first, stop = (round(each * rate) for each in video.info.span_seconds(video.stretch))
    file.write(free_box_header((stop - first) * width))
    try:
        for samples in _samples(video, storage, first, stop):
            file.write(samples)
            progress(1, 1)
    except SourceError as error:
        file.truncate(ends[-1])
        if not isinstance(error, NoSoundError):
            warnings.warn(f"{error} It is packed without sound.", VidkitWarning, stacklevel=2)
        return str(error)
    ends[-1] += BOX_HEADER_BYTES
    if first < stop:
        ends += [*range(ends[-1], file.tell(), rate * width)[1:], file.tell()]
    form = {"sample_rate": rate, "channels": storage.channels}
    return form | {"first_sample": first, "samples": stop - first}


def _samples(video: Video, storage: Storage, first: int, stop: int) -> Iterator[bytes]:
    rate = storage.sample_rate
    for start, end in pairwise([*range(first, stop, rate * _SOUND_SECONDS_AT_ONCE), stop]):
        heard = video.sound(start / rate, end / rate, rate, storage.channels).samples.T
        levels = (heard[: end - start] * FULL_SCALE).round().clip(-FULL_SCALE, FULL_SCALE - 1)
        yield np.pad(levels, [(0, end - start - len(levels)), (0, 0)]).astype(SAMPLE).tobytes()
