"""Frames without gaps, where a decoder can guess at those that damage has cost."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache

import numpy as np

from vidkit.errors import SourceError
from vidkit.host.components import Reader
from vidkit.video.frames import Frames
from vidkit.video.video import Video


def patched_stream(
    video: Video, indices: Sequence[int], min_size: tuple[int, int] | None = None
) -> Generator[Frames]:
    """Those frames, given in order. For each that is lost, the decoder's guess if it has one."""
    info = video.info
    with ExitStack() as opened:

        @cache
        def patcher() -> Reader | None:
            decoder = video.decoder.patching()
            reader = decoder and opened.enter_context(decoder.open_entry(video.entry))
            return reader if reader and reader.info.frame_count == len(video) else None

        def guesses(lost: Sequence[int]) -> Iterator[Frames]:
            with suppress(SourceError):  # They stay lost, as `video` has reported.
                if len(lost) and (reader := patcher()):
                    size = video.display.least_stored(min_size or (info.width, info.height))
                    for index, pixels in reader.stream_reduced(lost, size):
                        shown = video.display(pixels)
                        yield Frames(shown, np.array(index), np.array(info.seconds[index]))

        done = 0
        whole = len(indices) == len(video)
        for frame in video.stream(None if whole else indices, min_size=min_size):
            place = done
            while indices[place] != frame.indices:
                place += 1
            yield from guesses(indices[done:place])
            yield frame
            done = place + 1
        yield from guesses(indices[done:])
