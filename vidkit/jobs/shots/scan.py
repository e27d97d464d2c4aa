"""From a video to its transitions, a block of thumbnails at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Progress
from vidkit.jobs.shots.cuts import find_cuts
from vidkit.jobs.shots.dissolves import find_dissolves
from vidkit.jobs.shots.fades import find_fades
from vidkit.jobs.shots.flashes import find_flashes
from vidkit.jobs.shots.thumbnails import SIZE, Thumbnails
from vidkit.jobs.shots.transition import Candidate, Transition
from vidkit.video.video import Video

_BLOCK = 1500
# What a block sees beyond each end, so that no transition is cut in two.
_MARGIN_SECONDS = 4
# Rates beyond these are slow motion, time-lapse or a wrong header.
_FPS_LIMITS = (10, 60)


def find_transitions(video: Video, threshold: float, progress: Progress) -> list[Transition] | None:
    """Those in the video's stretch, in order; `None` if no frame decodes."""
    fps = float(np.clip(video.info.fps, *_FPS_LIMITS))
    margin = round(_MARGIN_SECONDS * fps)
    frames = _thumbnails(video, progress)
    block = list(islice(frames, _BLOCK + margin))
    if not block:
        return None
    found: list[Transition] = []
    start = block[0][0]
    while True:
        more = list(islice(frames, _BLOCK))
        stop = block[-margin][0] if more else video.stretch.stop
        numbers, pixels = map(np.array, zip(*block, strict=True))
        run = Thumbnails(pixels, numbers, fps)
        for kind, *places, evidence in candidates_in(run, threshold):
            before, first, after = run.numbers[places].tolist()
            if start <= first < stop and not (found and first <= found[-1].frame):
                seconds = float(video.info.seconds[first])
                found.append(Transition(kind, first, seconds, before, after, _score(evidence)))
        if not more:
            return found
        block, start = block[-2 * margin :] + more, stop


def _thumbnails(video: Video, progress: Progress) -> Iterator[tuple[int, NDArray[Any]]]:
    stretch = video.stretch
    for frame in video.stream(slice(stretch.start, stretch.stop), min_size=SIZE):
        # In a pack with a lower frame rate, the nearest frame may lie outside.
        if (number := int(frame.indices)) in stretch:
            yield number, cv2.resize(frame.pixels, SIZE, interpolation=cv2.INTER_AREA)
            progress(number + 1 - stretch.start, len(stretch))


def candidates_in(run: Thumbnails, threshold: float) -> list[Candidate]:
    """Of candidates that overlap, the strongest. So a higher threshold only takes some away."""
    run.drop(find_flashes(run))
    if len(run) < 2:
        return []
    least = 0.99 * threshold / (1.001 - threshold)
    found = [*find_fades(run), *find_cuts(run, least), *find_dissolves(run, least)]
    kept, is_taken = [], np.zeros(len(run), bool)
    for each in sorted(found, key=lambda each: -each.evidence):
        steps = is_taken[each.before : each.after]
        if _score(each.evidence) >= threshold and not steps.any():
            steps[:] = True
            kept += [each] * (each.first > 0)
    return sorted(kept, key=lambda each: each.first)


def _score(evidence: float) -> float:
    return round(1 - 1 / (1 + evidence), 3)
