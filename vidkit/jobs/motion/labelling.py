"""What moved: an object detector's labels for each event, from a few of its frames."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Progress
from vidkit.host.models import Detection, RunningModel
from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.reading import patched_stream
from vidkit.jobs.motion.tracks import Track
from vidkit.video.video import Video

if TYPE_CHECKING:
    from vidkit.jobs.motion.outputs import Motion

# A detection lies on a track if their boxes overlap this much, as intersection over union, or if
# this much of it is inside the track's box, as with a group of people.
_ON_TRACK_OVERLAP, _ON_TRACK_INSIDE = 0.25, 0.7
_SAME_PLACE_OVERLAP = 0.7
# A subject that the edge of the frame cuts is harder to name, and counts as this much smaller.
_CUT_OFF_WEIGHT = 0.2


class _Look(NamedTuple):
    """One frame's detections, by whether they lie on a moving track or on none at all."""

    moving: list[Detection]
    scenery: list[Detection]


def labelled(motion: "Motion", detector: RunningModel, progress: Progress) -> "Motion":
    """The same result, with `labels` and `label_scores` in its events."""
    if not motion.events:
        return motion
    job, size, events = motion.job, (motion.info.width, motion.info.height), []
    in_background = cache(lambda: detector.detect(motion.background))
    with Video(motion.source, motion.decoder) as video:
        for done, event in enumerate(motion.events):
            looks = []
            for frame in patched_stream(video, _best_frames(event, job.detector_frames, size)):
                found = detector.detect(frame.pixels)
                looks.append(_look(found, event.tracks, int(frame.indices), job.detector_score))
                progress(done, len(motion.events))
            events.append(_with_labels(event, looks, in_background))
    progress(len(events), len(events))
    return replace(motion, events=events)


def _best_frames(event: Event, count: int, size: tuple[int, int]) -> list[int]:
    """A frame for each subject, the largest first, and then more from other parts of their ways."""
    ways = sorted((_views(track, count, size) for track in event.tracks), key=lambda way: -way[0])
    chosen: list[int] = []
    for _, track, frames in ways:
        if not any(_moving_box(track, frame) is not None for frame in chosen):
            chosen += frames[:1]
    chosen += [frame for turn in range(count) for *_, way in ways for frame in way[turn : turn + 1]]
    return sorted(list(dict.fromkeys(chosen))[:count])


def _views(track: Track, count: int, size: tuple[int, int]) -> tuple[float, Track, list[int]]:
    """How much of a subject moves, and its clearest frame in each of `count` parts, best first."""
    frames, boxes = track.frames[track.moving], track.boxes[track.moving].astype(float)
    is_cut = (boxes[:, :2] <= 0).any(axis=1) | (boxes[:, 2:] >= size).any(axis=1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) * np.where(is_cut, _CUT_OFF_WEIGHT, 1)
    parts = (part for part in np.array_split(np.arange(len(frames)), count) if len(part))
    rows = sorted((part[areas[part].argmax()] for part in parts), key=lambda row: -areas[row])
    return float(areas.sum()), track, [int(frames[row]) for row in rows]


def _moving_box(track: Track, frame: int) -> NDArray[np.int32] | None:
    row = track.row_of(frame)
    return track.boxes[row] if row is not None and track.moving[row] else None


def _look(found: Sequence[Detection], tracks: Sequence[Track], frame: int, least: float) -> _Look:
    look = _Look([], [])
    rows = [(track, row) for track in tracks if (row := track.row_of(frame)) is not None]
    for detection in found:
        _, score, box = detection
        under = [track.moving[row] for track, row in rows if _lies_on(box, track.boxes[row])]
        if not under:
            look.scenery.append(detection)
        elif any(under) and score >= least:
            look.moving.append(detection)
    return look


def _with_labels(
    event: Event, looks: list[_Look], in_background: Callable[[], Sequence[Detection]]
) -> Event:
    """A subject may pass in front of a parked car, which is also there when the subject is not."""
    best: dict[str, float] = {}
    for label, score, box in (each for look in looks for each in look.moving):
        scenery = [*(each for look in looks for each in look.scenery), *in_background()]
        if all(_overlaps(box, place)[0] < _SAME_PLACE_OVERLAP for *_, place in scenery):
            best[label] = max(best.get(label, 0), round(float(score), 4))
    labels = tuple(sorted(best, key=lambda label: -best[label]))
    return replace(event, labels=labels, label_scores=tuple(best[label] for label in labels))


def _lies_on(box: Any, track_box: Any) -> bool:
    overlap, inside = _overlaps(box, track_box)
    return overlap >= _ON_TRACK_OVERLAP or inside >= _ON_TRACK_INSIDE


def _overlaps(box: Any, other: Any) -> tuple[float, float]:
    """The area that two boxes share, as a part of their union and as a part of the first."""
    both = np.array([box, other], float)
    shared = (both[:, 2:].min(axis=0) - both[:, :2].max(axis=0)).clip(0).prod()
    areas = (both[:, 2:] - both[:, :2]).prod(axis=1)
    return shared / max(areas.sum() - shared, 1), shared / max(areas[0], 1)
