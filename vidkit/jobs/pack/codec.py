"""Encoding and decoding a part: one source's frames and sound."""

import math
import threading
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice, pairwise
from typing import IO, Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from vidkit.errors import (
    DamagedFrameError,
    FrameIndexError,
    NoSoundError,
    OptionError,
    SourceError,
    VidkitWarning,
)
from vidkit.host.components import Pixels, Progress, Reader
from vidkit.host.info import Sound
from vidkit.jobs.pack.index import (
    BOX_HEADER_BYTES,
    FULL_SCALE,
    SAMPLE,
    Index,
    Numbers,
    damaged,
    free_box_header,
)
from vidkit.jobs.pack.settings import Quality, Storage
from vidkit.video.video import Video

#: A keyframe, and pictures predicted from the one before. Smaller groups read faster, but take
#: over four times the space of Kinetics' files.
GROUP = 3

#: Quantizers for a group's keyframe and for its other pictures, from coarse to fine.
_STEPS = [
    (8, 9),
    (7, 7),
    (6, 6),
    (5, 6),
    (4, 5),
    (4, 4),
    (3, 4),
    (3, 3),
    (2, 3),
    (2, 2),
    (1, 2),
    (1, 1),
]
#: More than most steps gain, so that a jump seldom passes the first that would do.
_DB_A_STEP = 1.5
#: The least PSNR, and the step that is tried first.
_GOALS = {"low": (33, 0), "normal": (37, 3), "high": (40, 7)}
_RGB_A_LUMA_LEVEL = 255 / 219
_LAMBDA_A_QUANTIZER = 118  # FFmpeg's FF_QP2LAMBDA.
# MPEG-2 decodes faster than the simplest H.264 or MPEG-4, in about the same space.
_MPEG2 = {
    "flags": "+low_delay",
    "idct": "simple",  # The same on every processor.
    "intra_vlc": "1",
    "qmin": "1",
    "sc_threshold": str(2**30),
    "strict": "unofficial",  # For sides that are multiples of 4096.
    "trellis": "1",
}
_LOSSLESS = {
    "preset": "veryfast",
    "qp": "0",
    "x264-params": "scenecut=0:ref=1:weightp=0:cabac=0",
}

_CLOCK = Fraction(1, 30_000)
_LONGEST_STEP_TICKS = 2**30
# Players leave out a last picture that lasts no time.
_LAST_TICKS = 1000
_SOUND_SECONDS_AT_ONCE = 120


def encoder_name(quality: Quality) -> str:
    return "libx264rgb" if quality == "lossless" else "mpeg2video"


def set_up(encoder: Any, width: int, height: int) -> None:
    encoder.width, encoder.height, encoder.thread_count = width, height, 1
    encoder.gop_size, encoder.max_b_frames = GROUP, 0
    # MPEG-2 knows only a few rates. The container has each picture's real time.
    encoder.framerate, encoder.time_base = Fraction(30), Fraction(1, 30)
    if encoder.name == "libx264rgb":
        encoder.pix_fmt, encoder.options = "rgb24", dict(_LOSSLESS)
    else:
        encoder.pix_fmt, encoder.options = "yuv420p", dict(_MPEG2)
        encoder.colorspace, encoder.color_range = Colorspace.ITU601, ColorRange.MPEG


class Converters:
    """One for each direction, since FFmpeg takes long to set one up."""

    def __init__(self) -> None:
        self._to_yuv, self._to_rgb = VideoReformatter(), VideoReformatter()

    def to_yuv(self, group: Sequence[Pixels]) -> list[av.VideoFrame]:
        """Pictures that come back as bright as they were: on x86, `to_rgb` is a level too dark."""
        convert = partial(self._to_yuv.reformat, format="yuv420p", interpolation="AREA", threads=1)
        pictures = [convert(av.VideoFrame.from_ndarray(each, "rgb24")) for each in group]
        shown = to_rgb(pictures[0], self._to_rgb)
        if np.subtract(cv2.mean(group[0]), cv2.mean(shown))[:3].mean() > _RGB_A_LUMA_LEVEL / 2:
            for each in pictures:
                luma: Any = each.planes[0]
                np.frombuffer(luma, np.uint8)[:] += 1
        return pictures

    def error(self, pictures: Sequence[av.VideoFrame], group: Sequence[Pixels]) -> float:
        """The mean squared error in RGB."""
        pairs = zip(pictures, group, strict=True)
        total = sum(cv2.norm(to_rgb(a, self._to_rgb), b, cv2.NORM_L2SQR) for a, b in pairs)
        return total / (len(group) * group[0].size)


def encode(group: Sequence[Pixels], quality: Quality, converters: Converters) -> list[Any]:
    """A packet for each picture. They depend on this group alone."""
    if quality == "lossless":
        return _packets([av.VideoFrame.from_ndarray(each, "rgb24") for each in group], quality, {})
    pictures = converters.to_yuv(group)
    least_db, step = _GOALS[quality]
    allowed = 255**2 / 10 ** (least_db / 10)
    # No quantizer brings back what halving the colour planes has lost.
    allowed = max(allowed, converters.error(pictures, group) + allowed / 2)
    while True:
        key, other = _STEPS[min(step, len(_STEPS) - 1)]
        fixed = str(other * _LAMBDA_A_QUANTIZER)
        options = {"lmin": fixed, "lmax": fixed, "i_qfactor": str(-key / other)}
        packets, codec = _packets(pictures, quality, options), decoder("mpeg2video", b"")
        error = converters.error([codec.decode(each)[0] for each in packets], group)
        if error <= allowed or step >= len(_STEPS) - 1:
            return packets
        step += math.ceil(10 * math.log10(error / allowed) / _DB_A_STEP)


def _packets(pictures: list[av.VideoFrame], quality: Quality, options: dict[str, str]) -> list[Any]:
    encoder: Any = av.CodecContext.create(encoder_name(quality), "w")
    set_up(encoder, pictures[0].width, pictures[0].height)
    encoder.options |= options
    for number, picture in enumerate(pictures):
        picture.pts = number
    return [packet for each in (*pictures, None) for packet in encoder.encode(each)]


def decoder(name: str, extradata: bytes) -> Any:
    """One that gives each packet's picture at once."""
    codec: Any = av.CodecContext.create(name, "r")
    codec.thread_count, codec.extradata = 1, extradata or None
    codec.options = {option: _MPEG2[option] for option in ("flags", "idct")}
    return codec


def to_rgb(frame: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    """A view of FFmpeg's memory, with any padding."""
    plane: Any = reformatter.reformat(frame, format="rgb24", threads=1).planes[0]
    return np.ndarray((plane.height, plane.width, 3), np.uint8, plane, 0, (plane.line_size, 3, 1))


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
        start = self._file.seek(ends.item(number - 1) if number else 0)
        data = self._file.read(ends.item(number) - start)
        if zlib.crc32(data) != self._index.checksums.item(number):
            raise damaged(self._name, f"bytes {start:,} to {ends[number]:,} are altered")
        return data
