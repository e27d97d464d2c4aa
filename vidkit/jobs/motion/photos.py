"""A camera's photos: which are a burst, and what other bursts show of the same scene."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError, muted_warnings
from vidkit.host.components import Pixels
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.reading import read
from vidkit.jobs.motion.window import Window
from vidkit.lists.bursts import NEIGHBOURS
from vidkit.sources.entry import Entry
from vidkit.video.video import Video


def are_photos(info: VideoInfo) -> bool:
    """Whether the frames are a camera's photos, timed by EXIF."""
    return "start_time" in info.header


def photo_names(video: Video) -> tuple[str, ...]:
    files = getattr(video.reader, "files", ()) if are_photos(video.info) else ()
    return tuple(file.name for file in files)


def is_new_burst(seconds: NDArray[np.float64], gap_seconds: float) -> NDArray[np.bool_]:
    """For each photo but the first, whether it starts a burst. EXIF's times are whole seconds."""
    return np.diff(np.floor(seconds + 1e-6)) > gap_seconds


def bursts_in(video: Video, gap_seconds: float) -> Iterator[tuple[range, list[range]]]:
    """Each burst with those nearby. There are several if a whole folder is read as one source."""
    stretch = video.stretch
    is_new = is_new_burst(video.info.seconds[stretch.start : stretch.stop], gap_seconds)
    starts = stretch.start + 1 + np.flatnonzero(is_new)
    bursts = [range(*ends) for ends in pairwise([stretch.start, *starts.tolist(), stretch.stop])]
    for place, burst in enumerate(bursts):
        nearby = bursts[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1]
        yield burst, [each for each in nearby if each != burst]


def nearby_photos(video: Video, bursts: Sequence[range], window: Window) -> list[Pixels]:
    """The middle photo of each of those bursts, and of each source that neighbours this one."""
    photos = [*read(video, [each[len(each) // 2] for each in bursts], window).frames]
    for place in video.entry.place.neighbours():
        with suppress(SourceError), muted_warnings(), Video(Entry(place)) as burst:
            photos += [*read(burst, [len(burst) // 2], window).frames]
    return photos
