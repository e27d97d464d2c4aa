"""Reading any window of a file's sound on the video's clock, at about the cost of that window."""

import math
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, dropwhile, islice, takewhile, tee
from typing import Any, NamedTuple

import av
import numpy as np
from av.format import Flags
from av.stream import Discard
from numpy.typing import NDArray

import vidkit
from vidkit.errors import NoSoundError, OptionError, SourceError, VidkitWarning
from vidkit_builtins.decoders.pyav.container import (
    SourceFile,
    changed_error,
    demux,
    has_format_flag,
    main_stream,
    open_container,
)
from vidkit_builtins.decoders.pyav.index import FrameIndex
from vidkit_builtins.decoders.pyav.packets import MISSING, Integers

# Sample formats, channel layouts and sample rates
# ------------------------------------------------

#: `(channels, n)`
_Samples = NDArray[np.float32]


def _joined(frames: Sequence[av.AudioFrame], layout: av.AudioLayout, rate: int) -> _Samples:
    """Concatenate decoded frames of one format, and convert them to that layout and rate."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
    whole = queue.read()
    assert whole is not None
    samples = _from_frames(av.AudioResampler("flt").resample(whole), whole.layout.nb_channels)
    samples = _mixed(samples, whole.layout, layout)
    return np.hstack(list(_resampled([samples], len(samples), whole.sample_rate, rate)))


def _mixed(samples: _Samples, source: av.AudioLayout, target: av.AudioLayout) -> _Samples:
    if source.nb_channels == target.nb_channels:
        return samples
    # Unlike a matrix product, this rounds a sample the same way wherever it lies in the array.
    weights = _weights(source.name, target.name)
    return np.asarray(sum(weights[:, [at]] * channel for at, channel in enumerate(samples)))


@cache
def _weights(source: str, target: str) -> _Samples:
    """Return FFmpeg's mixing matrix, scaled so that each channel is a mean and cannot clip."""
    count, target_count = av.AudioLayout(source).nb_channels, av.AudioLayout(target).nb_channels
    impulses = _to_frame(np.eye(count, dtype=np.float32), source, 48_000)
    try:
        weights = _from_frames(av.AudioResampler("flt", target).resample(impulses), target_count)
    except av.FFmpegError:  # The layout does not say where the speakers are.
        weights = np.ones((target_count, count), np.float32)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True).clip(1e-6), np.float32)


def _resampled(
    blocks: Iterable[_Samples], channels: int, rate: int, new_rate: int
) -> Iterator[_Samples]:
    if rate == new_rate:
        yield from blocks
        return
    resampler = av.AudioResampler("flt", rate=new_rate)
    for block in blocks:
        frame = _to_frame(block, f"{channels} channels", rate)
        yield _from_frames(resampler.resample(frame), channels)
    yield _from_frames(resampler.resample(None), channels)


def _to_frame(samples: _Samples, layout: str, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).copy(), "flt", layout)
    frame.sample_rate = rate
    return frame


def _from_frames(frames: Iterable[av.AudioFrame], channels: int) -> _Samples:
    parts = [frame.to_ndarray().reshape(-1, channels).T for frame in frames]
    return np.hstack([np.empty((channels, 0), np.float32), *parts], dtype=np.float32)


# Finding the sample at which a decoded frame starts
# --------------------------------------------------

_RUN_SECONDS = 2
# Just under the shortest usual packet, so that one lost packet is a gap.
_LEAST_GAP_SECONDS = 0.018
_ROUNDING_SECONDS = 0.0015


@dataclass
class _AudioRun:
    """Decoded frames of one format that follow each other without a gap.

    Timestamps are rounded (to 1 ms in Matroska) or jitter, so no single one is trusted. Frames are
    laid end to end in runs, and each run is snapped to the `_SampleGrid`. Runs end at fixed times,
    so a run and its position are the same wherever decoding began.
    """

    frames: list[av.AudioFrame] = field(default_factory=list)
    #: Each frame's timestamp.
    seconds: list[float] = field(default_factory=list)

    def sizes(self) -> NDArray[np.int64]:
        return np.array([frame.samples for frame in self.frames])

    def starts(self) -> NDArray[np.float64]:
        """Return the run's start in seconds, as implied by each frame's timestamp."""
        sizes = self.sizes()
        return np.asarray(self.seconds - (sizes.cumsum() - sizes) / self.frames[0].sample_rate)


def _audio_runs(frames: Iterable[av.AudioFrame], tick: float) -> Iterator[_AudioRun]:
    """Group frames into runs. Only a lasting jump of the timestamps is a gap."""
    run, last_kind, least = _AudioRun(), None, _LEAST_GAP_SECONDS + tick
    coming, lags = _stamped(frames, tick), list[float]()
    while stamped := next(coming, None):
        frame, seconds, lag = stamped
        kind = (seconds // _RUN_SECONDS, frame.sample_rate, frame.format.name, frame.layout.name)
        is_new = kind != last_kind
        if not is_new and abs(lag - lags[-1]) > least:
            reach = math.ceil(_RUN_SECONDS * frame.sample_rate / frame.samples)
            coming, ahead = tee(coming)
            before, after = lags[-reach:], [lag, *(each[2] for each in islice(ahead, reach))]
            del ahead  # It would keep every later frame in memory.
            is_new = max(min(after) - max(before), min(before) - max(after)) > least
        if is_new and run.frames:
            yield run
            run = _AudioRun()
        run.frames.append(frame)
        run.seconds.append(seconds)
        lags.append(lag)
        last_kind = kind
    if run.frames:
        yield run


def _stamped(
    frames: Iterable[av.AudioFrame], tick: float
) -> Iterator[tuple[av.AudioFrame, float, float]]:
    """Yield each frame, its timestamp, and how far that lies beyond the sound before it."""
    played = lag = 0.0
    for frame in frames:
        seconds = played + lag if frame.pts is None else frame.pts * tick
        lag = seconds - played
        played += frame.samples / frame.sample_rate
        yield frame, seconds, lag


class _SampleGrid:
    """The samples at which frames can start, learnt from the first runs of a stream."""

    def __init__(self, head: list[_AudioRun]) -> None:
        first = head[0].frames[0]
        self.rate, self.layout = first.sample_rate, first.layout
        #: The timestamp of sample 0.
        self.start_seconds = head[0].seconds[0]
        # The first frame is short where the encoder's delay was cut from it.
        self._phase = first.samples
        sizes = np.concatenate([run.sizes() for run in head])
        self._step = int(np.gcd.reduce(sizes[1:-1]))
        # Rounding moved the first timestamp too, which the others reveal.
        whole = _AudioRun(
            [f for run in head for f in run.frames], [s for r in head for s in r.seconds]
        )
        error = float(np.median(whole.starts())) - self.start_seconds
        self._jitter = max(float(np.ptp(run.starts())) for run in head)
        self._error = error if abs(error) < max(_LEAST_GAP_SECONDS, self._jitter) else 0.0

    def placed(self, runs: Iterable[_AudioRun]) -> Iterator[tuple[int, _AudioRun]]:
        """Yield each run with the number of its first sample."""
        end, last_jitter = None, 0.0
        for run in runs:
            starts, sizes = run.starts(), run.sizes()
            stated = (float(np.median(starts)) - self._error - self.start_seconds) * self.rate
            step = math.gcd(self._step, *sizes[:-1].tolist()) or 1
            place = self._phase + round((stated - self._phase) / step) * step
            jitter = float(np.ptp(starts))
            doubt = max(_ROUNDING_SECONDS, jitter, abs(self._error))
            # Timestamps that say when packets arrived may be too rough to find the grid by.
            if (roughness := max(jitter, last_jitter, self._jitter)) > _LEAST_GAP_SECONDS:
                doubt = roughness
                if end is not None and abs(end - stated) <= doubt * self.rate:
                    place = end
            if run.seconds[0] == self.start_seconds:
                place = 0
            elif abs(place - stated) > doubt * self.rate:
                place = round(stated)
            yield place, run
            end = place + round(sizes.sum() * self.rate / run.frames[0].sample_rate)
            last_jitter = jitter


# Relating the video's clock to the file's timestamps
# ---------------------------------------------------

_LEAST_JUMP_SECONDS = 0.1


class FrameStamps(NamedTuple):
    """The video frames' times and byte positions, in display order."""

    seconds: NDArray[np.float64]
    pts: Integers
    dts: Integers
    position: Integers

    @classmethod
    def of(cls, index: FrameIndex, info: vidkit.VideoInfo) -> "FrameStamps":
        packets, shown = index.packets, index.shown
        return cls(info.seconds, packets.pts[shown], packets.dts[shown], packets.position[shown])


class _ClockSpan(NamedTuple):
    """A part of the file in which timestamps neither restart nor jump."""

    start_seconds: float
    end_seconds: float
    #: A timestamp in seconds, less its time on the video's clock.
    offset_seconds: float
    start_byte: int
    end_byte: float


def _clock_spans(frames: FrameStamps, tick: float, *, may_jump: bool) -> list[_ClockSpan]:
    stamps = frames.dts if frames.pts[0] == MISSING else frames.pts
    known = np.flatnonzero(stamps != MISSING)
    if not len(known):
        return [_ClockSpan(0, math.inf, 0, 0, math.inf)]
    stamped, seconds = stamps[known] * tick, frames.seconds[known]
    is_jump = np.abs(np.diff(stamped - seconds)) > _LEAST_JUMP_SECONDS
    firsts = [0, *np.flatnonzero(is_jump & may_jump) + 1]
    offsets = np.minimum.reduceat(stamped, firsts) - seconds[firsts]
    times = [0, *seconds[firsts[1:]].tolist(), math.inf]
    positions = np.maximum.accumulate(frames.position)[known]
    places = [0, *positions[firsts[1:]].tolist(), math.inf]
    return [
        _ClockSpan(times[at], times[at + 1], offset, int(places[at]), places[at + 1])
        for at, offset in enumerate(offsets.tolist())
    ]


# Reading
# -------

_Packets = Iterator["av.Packet[Any]"]

# Lossy codecs fill some bands with noise from a generator that has run since the start. So that
# short clips match to the bit, a window that starts this early is decoded from there. That
# takes opening the file again, which in a long one costs more than the window.
_FROM_THE_START_SECONDS, _FROM_THE_START_OF_LONG_SECONDS, _LONG_SECONDS = 60, 4, 1800
# The pre-roll that a decoder needs after a seek.
_SETTLING_SECONDS = 1
_RESAMPLER_REACH_SAMPLES = 64
_SILENCE_BLOCK_SAMPLES = 2**18
_MOST_BYTES_AT_ONCE = 16 * 2**30


class SoundReader:
    """Reads one file's sound, through a demuxer of its own."""

    def __init__(
        self,
        entry: vidkit.Entry,
        version: tuple[int, bytes],
        frames: FrameStamps,
        duration_seconds: float,
    ) -> None:
        """`version` is the size and fingerprint of the file that the frames came from."""
        self._size, self._fingerprint = version
        self._entry, self._frames, self._duration_seconds = entry, frames, duration_seconds
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)
        self._open()
        self._tick = float(self._stream.time_base or 1)
        self._may_jump = has_format_flag(self._container, Flags.ts_discont)
        self._spans = _clock_spans(
            frames, float(self._video.time_base or 1), may_jump=self._may_jump
        )

    def _open(self) -> None:
        self._resources.close()
        name, hold = self._entry.name, self._resources.enter_context
        self._file = hold(SourceFile(self._entry))
        if self._file.fingerprint(self._size) != self._fingerprint:
            raise changed_error(name)
        self._container = hold(open_container(self._file))
        self._video = main_stream(self._container, name)
        streams = self._container.streams
        if not streams.audio:
            raise NoSoundError(f"{name} has no sound: it holds no audio stream.")
        # An iPhone's default track is spatial audio, which FFmpeg ranks best but cannot decode.
        if not (decodable := [each for each in streams.audio if each.codec_context]):
            raise SourceError(f"{name} uses an audio codec that FFmpeg cannot decode.")
        best = streams.best("audio")
        self._stream = next((each for each in decodable if each is best), decodable[0])
        self._stream.codec_context.thread_count = 1
        for other in streams:
            if other is not self._stream:
                other.discard = Discard.all
        self._from_start: Iterator[_AudioRun] | None = None
        packets = demux(self._file, self._container, self._stream)
        decoded = _decoded(name, self._stream.codec_context, packets, -math.inf)
        every_run = _audio_runs(decoded, float(self._stream.time_base or 1))
        head = list(islice(every_run, 2))
        if not head:
            raise NoSoundError(f"{name} has no sound: nothing in its audio stream decodes.")
        self._grid, self._from_start = _SampleGrid(head), chain(head, every_run)

    def read(
        self, start_seconds: float, end_seconds: float, rate: int | None, channels: int | None
    ) -> vidkit.Sound:
        own_rate, own_layout = self._grid.rate, self._grid.layout
        rate, channels = rate or own_rate, channels or own_layout.nb_channels
        if channels not in (1, 2, own_layout.nb_channels):
            raise OptionError(
                f"channels={channels} must be 1, 2 or the {own_layout.nb_channels} that "
                f"{self._entry.name} has.",
                option="channels",
            )
        first = round(start_seconds * rate)
        least = round(min(end_seconds, self._duration_seconds) * rate) - first
        if (size := 4 * channels * least) > _MOST_BYTES_AT_ONCE:
            raise OptionError(
                f"That much sound of {self._entry.name} takes {size / 2**30:.0f} GiB; the limit "
                f"for one request is {_MOST_BYTES_AT_ONCE // 2**30} GiB. Read it in windows."
            )
        most = min(first + _MOST_BYTES_AT_ONCE // (4 * channels), end_seconds * rate)
        # Resampling starts where a sample of both rates falls, so that windows fit together.
        common = math.gcd(rate, own_rate)
        reach = 0 if rate == own_rate else _RESAMPLER_REACH_SAMPLES / min(rate, own_rate)
        lead = max(0, first - math.ceil(reach * rate)) * common // rate
        stop = math.ceil((round(most) / rate + reach) * own_rate)
        silent_until = min(stop, round(self._duration_seconds * own_rate))
        blocks = self._gapless(lead * own_rate // common, stop, silent_until)
        layout = {1: av.AudioLayout("mono"), 2: av.AudioLayout("stereo")}.get(channels, own_layout)
        blocks = (_mixed(block, own_layout, layout) for block in blocks)
        samples = _cut(
            _resampled(blocks, channels, own_rate, rate),
            skip=first - lead * rate // common,
            least=np.zeros((channels, least), np.float32),
            most=round(most) - first,
        )
        return vidkit.Sound(samples, rate, first / rate)

    def _gapless(self, first: int, stop: int, silent_until: int) -> Iterator[_Samples]:
        """Yield samples from `first` on. Gaps are silent, and in an overlap the earlier wins."""
        channels = self._grid.layout.nb_channels
        for place, samples in self._placed(first, stop):
            yield from _silence(channels, place - first)
            if (samples := samples[:, max(0, first - place) :]).size:
                yield samples
            first = max(first, place) + samples.shape[1]
        yield from _silence(channels, silent_until - first)

    def _placed(self, first: int, stop: int) -> Iterator[tuple[int, _Samples]]:
        """Yield blocks of samples from `first` to `stop`, each with its first sample's number."""
        rate = self._grid.rate
        for span in self._spans:
            start = max(first, round(span.start_seconds * rate))
            end = round(min(stop, span.end_seconds * rate))
            if start >= end:
                continue
            shift = round((self._grid.start_seconds - span.offset_seconds) * rate)
            for own_place, run in self._grid.placed(self._runs_from(span, start / rate)):
                place = own_place + shift
                if place >= end:
                    break
                if place + run.sizes().sum() * rate / run.frames[0].sample_rate > start:
                    samples = _joined(run.frames, self._grid.layout, rate)[:, : end - place]
                    yield max(place, start), samples[:, max(0, start - place) :]
                    if place + samples.shape[1] >= end:
                        break

    def _runs_from(self, span: _ClockSpan, seconds: float) -> Iterator[_AudioRun]:
        """Return whole runs, from one that starts no later than `seconds` on the video's clock."""
        is_long = self._duration_seconds > _LONG_SECONDS
        early = _FROM_THE_START_OF_LONG_SECONDS if is_long else _FROM_THE_START_SECONDS
        if len(self._spans) == 1 and seconds < early:
            if self._from_start is None:
                self._open()  # After a seek, demuxers no longer mark the encoder's delay.
            from_start, self._from_start = self._from_start or iter(()), None
            return from_start
        self._from_start = None
        # A run's last frame reaches a little way into the next run's time.
        stamp = (seconds + span.offset_seconds - 0.25) // _RUN_SECONDS * _RUN_SECONDS
        packets = self._packets_from(span, stamp - _SETTLING_SECONDS)
        decoded = _decoded(self._entry.name, self._fresh_decoder(), packets, stamp / self._tick)
        return dropwhile(lambda run: run.seconds[0] < stamp, _audio_runs(decoded, self._tick))

    def _packets_from(self, span: _ClockSpan, stamp: float) -> _Packets:
        """Return the span's packets from the timestamp `stamp`, in seconds, on."""
        early = 0.5
        while True:
            seconds = stamp - early - span.offset_seconds
            self._seek(span, seconds)
            packets = takewhile(
                lambda packet: (packet.pos or 0) < span.end_byte,
                demux(self._file, self._container, self._stream),
            )
            found = list(islice((each for each in packets if each.pts is not None), 1))
            if seconds <= span.start_seconds or (found and self._stamp(found[0]) <= stamp):
                return dropwhile(lambda each: self._stamp(each) < stamp, chain(found, packets))
            early *= 4

    def _stamp(self, packet: "av.Packet[Any]") -> float:
        return -math.inf if packet.pts is None else packet.pts * self._tick

    def _seek(self, span: _ClockSpan, seconds: float) -> None:
        # Most containers index only their video, and only while it is not discarded.
        stream = self._stream if "mp4" in self._container.format.name else self._video
        self._video.discard = Discard.default
        try:
            if self._may_jump:
                frame = int(self._frames.seconds.searchsorted(seconds))
                before = self._frames.position[max(0, frame - 256) : frame]
                place = int(before.max(initial=span.start_byte))
                self._container.seek(place, unsupported_byte_offset=True)
            else:
                stamp = max(seconds, 0) + span.offset_seconds
                self._container.seek(int(stamp / (stream.time_base or 1)), stream=stream)
        except av.FFmpegError as error:
            self._file.check()
            raise SourceError(
                f"{self._entry.name} does not let FFmpeg seek in its sound ({error.strerror}). "
                "Read video.sound() from the start."
            ) from error
        finally:
            self._video.discard = Discard.all

    def _fresh_decoder(self) -> av.AudioCodecContext:
        used = self._stream.codec_context
        if used.name != "aac":
            used.flush_buffers()
            return used
        # Flushing does not restart AAC's noise, which would then depend on earlier requests.
        fresh = av.CodecContext.create("aac", "r")
        fresh.extradata, fresh.sample_rate, fresh.layout = used.extradata, used.rate, used.layout
        return fresh


def _decoded(
    name: str, decoder: av.AudioCodecContext, packets: _Packets, settled_pts: float
) -> Iterator[av.AudioFrame]:
    has_warned = False
    for packet in packets:
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            frames = []
            if not has_warned and (packet.pts or 0) >= settled_pts:
                has_warned = True
                message = f"{name} is damaged. Sound that does not decode is left silent."
                warnings.warn(message, VidkitWarning, stacklevel=2)
        yield from frames  # Outside the try: at exit, `av.FFmpegError` may be gone.
    with suppress(av.FFmpegError):
        yield from decoder.decode(None)


def _silence(channels: int, count: int) -> Iterator[_Samples]:
    for left in range(count, 0, -_SILENCE_BLOCK_SAMPLES):
        yield np.zeros((channels, min(left, _SILENCE_BLOCK_SAMPLES)), np.float32)


def _cut(blocks: Iterable[_Samples], *, skip: int, least: _Samples, most: int) -> _Samples:
    """Fill `least` from the blocks' sample `skip` on, and append the rest, up to `most`."""
    at, beyond = -skip, []
    for whole in blocks:
        block, start = whole[:, max(0, -at) : max(0, most - at)], max(0, at)
        room = least[:, start : start + block.shape[1]]
        room[:] = block[:, : room.shape[1]]
        if block.shape != room.shape:
            beyond.append(block[:, room.shape[1] :])
        at += whole.shape[1]
    return np.hstack([least, *beyond]) if beyond else least
