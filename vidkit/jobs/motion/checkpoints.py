"""Saving a scan's measurements as it goes, and telling whether saved ones still fit the source."""

import json
import zlib
from contextlib import suppress
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from vidkit.files import whole
from vidkit.host.components import Progress
from vidkit.host.stateful import SourceContext
from vidkit.jobs.motion.measurements import Measurements
from vidkit.jobs.motion.score import CROWD_SECONDS
from vidkit.jobs.motion.tracking import LONGEST_SECONDS
from vidkit.jobs.motion.tracks import tracks_from, tracks_to_arrays
from vidkit.video.video import Video

_VERSION = 2
_INTERVAL_SECONDS, _INTERVAL_SHARE, _LEAST_INTERVAL_FRAMES = 180, 0.05, 100
# All tracks that began this long before the latest sample have been scored.
_SETTLING_SECONDS = LONGEST_SECONDS + 3 * CROWD_SECONDS
# The end of a file that is being written may lack frames, or hold half of one.
UNSETTLED_FRAMES = 17
# A recorder fills in its header when it closes the file.
_HEADER_BYTES, _BLOCK_BYTES = 4096, 2**20
_PER_FRAME = ("shares", "visibilities", "decoded", "damaged")
_NUMBERS = ("first_frame", "seconds", "next_frame", "scene_changes", "dropped_score")


class _Contents(NamedTuple):
    """A checksum of a file up to some size."""

    size_bytes: int
    checksum: int


class Checkpoints:
    """Those of one open source. One holds the tracks before a frame that is called its seam."""

    def __init__(self, video: Video, context: SourceContext, progress: Progress) -> None:
        self._video, self._context, self._progress = video, context, progress
        self._contents: _Contents | None = None
        self._saved_at = video.stretch.start
        # Only a finished file can have the right count in its header.
        is_open = video.info.header_frame_count != len(video)
        self._can_grow = is_open and video.entry.is_local and video.path.is_file()
        context.may_grow &= self._can_grow

    def restore(self, measured: Measurements) -> int | None:
        """Fill `measured` and return the seam, if the source is the same or has only grown."""
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
            with self._context.checkpoint.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                saved = dict(stored)
            head = json.loads(str(saved["head"]))
            if head["format_version"] != _VERSION or head["first_frame"] != measured.first_frame:
                return None
            seam: int = head["seam"]
            fits = seam < self._video.stretch.stop and head["timing"] == self._timing(seam)
            if not fits or not self._has_same_bytes(head):
                return None
            for name in _PER_FRAME:
                count = min(len(array := getattr(measured, name)), len(saved[name]))
                array[:count] = saved[name][:count]
            measured.damaged[seam:] = False
            measured.coverage, measured.tracks = saved["coverage"], tracks_from(saved)
            vars(measured).update({name: head[name] for name in _NUMBERS})
            self._saved_at = min(measured.next_frame, len(self._video)) - 1
            return seam
        return None

    def save_if_due(self, measured: Measurements) -> None:
        seconds, latest = self._video.info.seconds, measured.next_frame - 1
        is_far = latest - self._saved_at >= _LEAST_INTERVAL_FRAMES and latest < len(seconds)
        # Each holds all that came before, so they get rarer as a scan goes on.
        interval = max(_INTERVAL_SECONDS, _INTERVAL_SHARE * seconds[self._saved_at])
        if is_far and seconds[latest] - seconds[self._saved_at] >= interval:
            self._saved_at = latest
            self._save(measured, int(seconds.searchsorted(seconds[latest] - _SETTLING_SECONDS)))

    def finish(self, measured: Measurements) -> None:
        """Leave a checkpoint near the end of a file that may yet grow."""
        if self._context.may_grow:
            seconds = self._video.info.seconds
            seam = int(seconds.searchsorted(seconds[self._video.stretch[-1]] - CROWD_SECONDS))
            self._save(measured, min(seam, len(seconds) - UNSETTLED_FRAMES))

    def _save(self, measured: Measurements, seam: int) -> None:
        if seam <= self._video.stretch.start:
            return
        if self._can_grow and not self._contents:
            self._contents = self._summed(self._video.path.stat().st_size)
        measured.damaged[self._video.lost_frames] = True
        head = {name: getattr(measured, name) for name in _NUMBERS} | {
            "format_version": _VERSION,
            "seam": seam,
            "timing": self._timing(seam),
            "stamp": self._context.stamp,
            "contents": self._contents,
        }
        tracks = [
            t.between(measured.first_frame, seam - 1) for t in measured.tracks if t.frames[0] < seam
        ]
        arrays = {name: getattr(measured, name) for name in (*_PER_FRAME, "coverage")}
        with whole(self._context.checkpoint) as made, made.open("wb") as file:
            np.savez_compressed(file, head=json.dumps(head), **arrays, **tracks_to_arrays(tracks))

    def _timing(self, seam: int) -> int:
        info = self._video.info
        times = np.ascontiguousarray(info.seconds[self._video.stretch.start : seam + 1])
        return zlib.crc32(times.data, zlib.crc32(f"{info.width}x{info.height}".encode()))

    def _has_same_bytes(self, head: dict[str, Any]) -> bool:
        if head["stamp"] == self._context.stamp:
            return True
        then = head["contents"] and _Contents(*head["contents"])
        if not then or then.size_bytes < 2 * _HEADER_BYTES or not self._video.path.is_file():
            return False
        if self._summed(then.size_bytes) != then:
            return False
        self._contents = self._summed(self._video.path.stat().st_size, then)
        return True

    def _summed(self, size_bytes: int, so_far: _Contents | None = None) -> _Contents:
        done, checksum = so_far or (_HEADER_BYTES, 0)
        with self._video.path.open("rb") as file:
            file.seek(done)
            while block := file.read(max(0, min(_BLOCK_BYTES, size_bytes - done))):
                done, checksum = done + len(block), zlib.crc32(block, checksum)
                self._progress(0, len(self._video.stretch))
        return _Contents(done, checksum)
