"""Cutting H.264 without encoding it again.

A clip has to begin at a keyframe. The frames before the wanted one get negative times, which MP4
stores as an edit list: players decode them and do not show them.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError, muted_warnings
from vidkit.host.info import VideoInfo
from vidkit.pictures.movie import CLOCK, Soundtrack, new_movie, sounding
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

Packets = Iterator["av.Packet[Any]"]

# PyAV 18 fails on a title that is not UTF-8 unless told otherwise. 19 has no such argument.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
# Those that state when each frame is shown.
_CONTAINERS = "mov,matroska,mpegts,flv"
_BROWSER_FORMATS = ("yuv420p", "yuvj420p")
_MOST_REORDERED = 16
# A sequence parameter set, between start codes.
_FORMAT = re.compile(rb"\x00\x00\x01([\x27\x47\x67].*?)\x00\x00[\x00\x01]", re.S)
# Seeking in a transport stream is not exact.
_SEEK_MARGIN_SECONDS = 1
_TOLERANCE_SECONDS = 0.002


class _Plan(NamedTuple):
    keyframe: int
    #: For each packet from there on, when it is shown and for how long, from the first wanted.
    seconds: NDArray[np.float64]
    durations: NDArray[np.float64]
    #: What must be the same for one decoder to go on from another stretch.
    coding: object


def copy_frames(
    path: Path,
    stretches: Sequence[tuple[Entry, range]],
    opened: Callable[[Entry], Video],
    sound: Soundtrack | None,
    reached: Callable[[int], object],
    *,
    exact: bool,
) -> bool:
    """Write those frames as one clip, or return false if they have to be encoded again.

    Unless `exact`, the clip may hide frames before the first, and run on for a few frames that the
    last wanted ones are predicted from.
    """
    try:
        plans, ticks, at = list[_Plan](), [], 0.0
        for place, (source, frames) in enumerate(stretches):
            video = opened(source)
            plan = _plan(video, frames)
            if not plan or (plans and plan.coding != plans[0].coding):
                return False
            starts_early = plan.keyframe < frames.start and (exact or place > 0)
            runs_on = plan.keyframe + len(plan.seconds) > frames.stop
            if starts_early or (runs_on and (exact or place + 1 < len(stretches))):
                return False
            plans.append(plan)
            ticks.append(((at + plan.seconds) * CLOCK.denominator).round().astype(int))
            at += np.ptp(video.info.span_seconds(frames))
        shown = np.concatenate(ticks)
        decoded = np.sort(shown) - (np.sort(shown) - shown).max()
        times = zip(shown.tolist(), decoded.tolist(), strict=True)
        with new_movie(path) as movie, ExitStack() as tracks:
            for (source, _), plan in zip(stretches, plans, strict=True):
                with _packets_from(opened(source), plan.keyframe) as (given, packets):
                    if plan is plans[0]:
                        stream = movie.add_stream_from_template(given)
                        stream.time_base = CLOCK
                        add_sound = tracks.enter_context(sounding(movie, sound))
                    for place, packet in enumerate(islice(packets, len(plan.seconds))):
                        packet.stream, packet.time_base = stream, CLOCK
                        packet.pts, packet.dts = _, tick = next(times)
                        packet.duration = round(plan.durations[place] * CLOCK.denominator)
                        movie.mux(packet)
                        add_sound(tick / CLOCK.denominator)
                        reached(max(plan.keyframe + place, stretches[0][1].start))
        return _is_exact(path, stretches, opened, int((shown >= 0).sum()))
    except av.FFmpegError:
        return False


def _is_exact(
    path: Path,
    stretches: Sequence[tuple[Entry, range]],
    opened: Callable[[Entry], Video],
    count: int,
) -> bool:
    """Whether the clip has `count` frames, and each stretch begins just as it does in its source.

    Packets alone may not do: a keyframe of intra-refresh is no whole picture, and a container can
    overrule its stream's pixel aspect and colours.
    """
    with suppress(SourceError), muted_warnings(), Video(path, "pyav") as clip:
        starts = accumulate((len(frames) for _, frames in stretches), initial=0)
        readers = (opened(source).reader for source, _ in stretches)
        return (len(clip), clip.info.damage) == (count, ()) and all(
            math.isclose(clip.info.pixel_aspect, reader.info.pixel_aspect, rel_tol=0.01)
            and np.array_equal(clip[[start]], reader.read(frames[:1]))
            for start, reader, (_, frames) in zip(starts, readers, stretches, strict=False)
        )
    return False


def _plan(video: Video, frames: range) -> _Plan | None:
    """Only where the file's own stamps and keyframes are just those of the frames' index."""
    info = video.reader.info
    if video.decoder.name != "pyav" or not _is_plain(info) or info.keyframes is None:
        return None
    if not len(before := info.keyframes[info.keyframes <= frames.start]):
        return None
    keyframe = int(before[-1])
    count, stamps = frames.stop - keyframe, list[int]()
    with _packets_from(video, keyframe) as (stream, packets):
        header = stream.codec_context.extradata or b""
        for packet in islice(packets, count + 2 * _MOST_REORDERED):
            if packet.pts is None or packet.is_corrupt or _changes_format(packet, header):
                return None
            stamps.append(packet.pts)
        tick, coding = float(stream.time_base or 1), (header, info.rotation_degrees)
    ranks = np.argsort(np.argsort(stamps, kind="stable"))
    # The packets up to one of these hold every frame up to some frame, and no other.
    [whole] = np.nonzero(np.maximum.accumulate(ranks) == np.arange(len(ranks)))
    if not len(whole := whole[whole >= count - 1]) or ranks[0]:
        return None
    ranks = ranks[: whole[0] + 1]
    if (stop := keyframe + len(ranks)) > info.frame_count:
        return None
    edges = np.append(info.seconds[keyframe:stop], info.span_seconds(range(keyframe, stop))[1])
    stated = (np.array(stamps[: len(ranks)]) - stamps[0]) * tick + edges[0]
    if np.abs(stated - edges[ranks]).max() > _TOLERANCE_SECONDS or np.diff(edges).min() <= 0:
        return None
    return _Plan(keyframe, edges[ranks] - info.seconds[frames.start], np.diff(edges)[ranks], coding)


def _changes_format(packet: "av.Packet[Any]", header: bytes) -> bool:
    """A transport stream may change its size at any keyframe, and an MP4 file may not."""
    is_restated = packet.is_keyframe and header.startswith(b"\0\0")
    return is_restated and any(each not in header for each in _FORMAT.findall(bytes(packet)))


def _is_plain(info: VideoInfo) -> bool:
    """Whether browsers play the stream, and show the frames that vidkit sees in it."""
    return (
        info.codec == "h264"
        and info.header.get("pixel_format") in _BROWSER_FORMATS
        and info.header.get("start_seconds") is not None
        and not (info.damage or info.crop or info.hdr)
    )


@contextmanager
def _packets_from(video: Video, keyframe: int) -> Iterator[tuple[Any, Packets]]:
    """The stream and its packets from that keyframe on; none if it is not where it should be."""
    info = video.info
    seconds = info.seconds[keyframe]
    seconds += info.header["start_seconds"] + sum(n for at, n in info.pauses if at <= seconds)
    options = {"format_whitelist": _CONTAINERS}
    with (
        video.entry.open_bytes() as file,
        av.open(file, "r", container_options=options, **_LENIENT) as container,
    ):
        stream = container.streams[info.header["stream_index"]]
        tick = float(stream.time_base or 1)

        def offset(packet: "av.Packet[Any]") -> float:
            return float((packet.pts or 0) * tick - seconds)

        def packets() -> Packets:
            every = (each for each in container.demux(stream) if each.size)
            near = dropwhile(lambda each: offset(each) < -_TOLERANCE_SECONDS, every)
            first = next(near, None)
            if first and first.is_keyframe and offset(first) < _TOLERANCE_SECONDS:
                yield first
                yield from near

        if info.seconds[keyframe] > _SEEK_MARGIN_SECONDS:
            container.seek(int((seconds - _SEEK_MARGIN_SECONDS) / tick), stream=stream)
        yield stream, packets()
