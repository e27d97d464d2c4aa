"""Reading any window of a file's sound, at about the cost of that window."""

import math
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, dropwhile, islice, takewhile
from typing import Any

import av
import numpy as np
from av.format import Flags
from av.stream import Discard

import vidkit
from vidkit.errors import NoSoundError, OptionError, SourceError, VidkitWarning
from vidkit_builtins.decoders.pyav.container import (
    demux,
    has_format_flag,
    main_stream,
    open_container,
)
from vidkit_builtins.decoders.pyav.sound.mixing import Samples, joined, mixed, resampled
from vidkit_builtins.decoders.pyav.sound.placing import RUN_SECONDS, Grid, Run, runs
from vidkit_builtins.decoders.pyav.sound.spans import FrameStamps, Span, spans
from vidkit_builtins.decoders.pyav.source import SourceFile, has_changed

Packets = Iterator["av.Packet[Any]"]

# Lossy codecs fill some bands with noise from a generator that has run since the start. So that
# short clips match to the bit, a window that starts this early is decoded from there. That
# takes opening the file again, which in a long one costs more than the window.
_FROM_THE_START_SECONDS, _FROM_THE_START_OF_LONG_SECONDS, _LONG_SECONDS = 60, 4, 1800
# What a decoder needs to forget that it began in mid-stream.
_SETTLING_SECONDS = 1
_RESAMPLER_REACH_SAMPLES = 64
_SILENCE_BLOCK_SAMPLES = 2**18
_MOST_BYTES_AT_ONCE = 16 * 2**30


class SoundTrack:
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
        self._may_leap = has_format_flag(self._container, Flags.ts_discont)
        self._spans = spans(frames, float(self._video.time_base or 1), may_leap=self._may_leap)

    def _open(self) -> None:
        self._resources.close()
        name, hold = self._entry.name, self._resources.enter_context
        self._file = hold(SourceFile(self._entry))
        if self._file.fingerprint(self._size) != self._fingerprint:
            raise has_changed(name)
        self._container = hold(open_container(self._file))
        self._video = main_stream(self._container, name)
        streams = self._container.streams
        if not streams.audio:
            raise NoSoundError(f"{name} has no sound: it holds no audio stream.")
        best = streams.best("audio")
        self._stream = next((each for each in streams.audio if each is best), streams.audio[0])
        if self._stream.codec_context is None:
            raise SourceError(f"{name} uses an audio codec that FFmpeg cannot decode.")
        self._stream.codec_context.thread_count = 1
        for other in streams:
            if other is not self._stream:
                other.discard = Discard.all
        self._from_start: Iterator[Run] | None = None
        packets = demux(self._file, self._container, self._stream)
        decoded = _decoded(name, self._stream.codec_context, packets, -math.inf)
        every_run = runs(decoded, float(self._stream.time_base or 1))
        head = list(islice(every_run, 2))
        if not head:
            raise NoSoundError(f"{name} has no sound: nothing in its audio stream decodes.")
        self._grid, self._from_start = Grid(head), chain(head, every_run)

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
        blocks = (mixed(block, own_layout, layout) for block in blocks)
        samples = _cut(
            resampled(blocks, channels, own_rate, rate),
            skip=first - lead * rate // common,
            least=np.zeros((channels, least), np.float32),
            most=round(most) - first,
        )
        return vidkit.Sound(samples, rate, first / rate)

    def _gapless(self, first: int, stop: int, silent_until: int) -> Iterator[Samples]:
        """Samples from `first` on. Gaps are silent, and of two that overlap the earlier counts."""
        channels = self._grid.layout.nb_channels
        for place, samples in self._placed(first, stop):
            yield from _silence(channels, place - first)
            if (samples := samples[:, max(0, first - place) :]).size:
                yield samples
            first = max(first, place) + samples.shape[1]
        yield from _silence(channels, silent_until - first)

    def _placed(self, first: int, stop: int) -> Iterator[tuple[int, Samples]]:
        rate = self._grid.rate
        for span in self._spans:
            start = max(first, round(span.start_seconds * rate))
            end = round(min(stop, span.end_seconds * rate))
            if start >= end:
                continue
            shift = round((self._grid.start_seconds - span.offset_seconds) * rate)
            for run in self._runs_from(span, start / rate):
                place = self._grid.place(run) + shift
                if place >= end:
                    break
                if place + run.sizes().sum() * rate / run.frames[0].sample_rate > start:
                    samples = joined(run.frames, self._grid.layout, rate)[:, : end - place]
                    yield max(place, start), samples[:, max(0, start - place) :]
                    if place + samples.shape[1] >= end:
                        break

    def _runs_from(self, span: Span, seconds: float) -> Iterator[Run]:
        """Whole runs, from one that starts no later than that time on the frames' clock."""
        is_long = self._duration_seconds > _LONG_SECONDS
        early = _FROM_THE_START_OF_LONG_SECONDS if is_long else _FROM_THE_START_SECONDS
        if len(self._spans) == 1 and seconds < early:
            if self._from_start is None:
                self._open()  # After a seek, demuxers no longer mark the encoder's delay.
            from_start, self._from_start = self._from_start or iter(()), None
            return from_start
        self._from_start = None
        # A run's last frame reaches a little way into the next run's time.
        stamp = (seconds + span.offset_seconds - 0.25) // RUN_SECONDS * RUN_SECONDS
        packets = self._packets_from(span, stamp - _SETTLING_SECONDS)
        decoded = _decoded(self._entry.name, self._fresh_decoder(), packets, stamp / self._tick)
        return dropwhile(lambda run: run.seconds[0] < stamp, runs(decoded, self._tick))

    def _packets_from(self, span: Span, stamp: float) -> Packets:
        """The span's packets from that timestamp on."""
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

    def _seek(self, span: Span, seconds: float) -> None:
        # Most containers index only their video, and only while it is not discarded.
        stream = self._stream if "mp4" in self._container.format.name else self._video
        self._video.discard = Discard.default
        try:
            if self._may_leap:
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
    name: str, decoder: av.AudioCodecContext, packets: Packets, settled_pts: float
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


def _silence(channels: int, count: int) -> Iterator[Samples]:
    for left in range(count, 0, -_SILENCE_BLOCK_SAMPLES):
        yield np.zeros((channels, min(left, _SILENCE_BLOCK_SAMPLES)), np.float32)


def _cut(blocks: Iterable[Samples], *, skip: int, least: Samples, most: int) -> Samples:
    """Fill `least` from the blocks' sample `skip` on, and add what follows, up to `most` in all."""
    at, beyond = -skip, []
    for whole in blocks:
        block, start = whole[:, max(0, -at) : max(0, most - at)], max(0, at)
        room = least[:, start : start + block.shape[1]]
        room[:] = block[:, : room.shape[1]]
        if block.shape != room.shape:
            beyond.append(block[:, room.shape[1] :])
        at += whole.shape[1]
    return np.hstack([least, *beyond]) if beyond else least
