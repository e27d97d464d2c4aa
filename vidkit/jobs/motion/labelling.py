"""Naming what moved, by showing a model a few crops around the best tracks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError
from vidkit.host.components import Pixels, Progress
from vidkit.host.models import RunningModel
from vidkit.jobs.models import choose_model, started
from vidkit.jobs.motion.photos import are_photos
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Judgement
from vidkit.video.patching import patched_stream
from vidkit.video.video import Video

# A crop is a square this many times the longer side of a track's box, and at least this wide.
_CONTEXT, _MIN_CROP_PIXELS = 1.5, 64
# A box may hold only the part of an animal that moved. So every other crop is twice as wide, and
# at least this share of the frame's shorter side.
_MIN_WIDE_SHARE = 1 / 3
_MOST_DOUBTS = 20
# A subject that the edge of the frame cuts is harder to name, and counts as this much smaller.
_CUT_OFF_WEIGHT = 0.2
# A detection lies on a track if their boxes overlap this much, as intersection over union, or if
# this much of it is inside the track's box, as with a group of people.
_ON_TRACK_OVERLAP, _ON_TRACK_INSIDE = 0.25, 0.7
_SAME_PLACE_OVERLAP = 0.7

# COCO's classes that move by themselves, in both of its spellings.
_COCO_SUBJECTS = (
    *("person", "bicycle", "car", "motorcycle", "motorbike", "bus", "truck", "train", "boat"),
    *("airplane", "aeroplane", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear"),
    *("zebra", "giraffe"),
)
# What a crop without a subject shows. A name has to fit better than all of these.
_SCENERY = (
    *("leaves", "grass", "trees", "a forest", "branches", "the sky", "water", "rain", "snow"),
    *("an insect", "a spider web", "an empty path", "an empty road", "an empty room", "a wall"),
)
_NOTHING = ("a blurry photo.", "a dark photo of nothing.")
# CLIP and SigLIP both learn to turn cosine similarities into logits by about this factor.
_LOGIT_SCALE = 100


@dataclass(frozen=True, eq=False)
class Crop:
    """The part of a frame around one track."""

    track: Track
    frame: int
    #: `(left, top, right, bottom)` in the source's pixels.
    box: NDArray[np.int32]
    #: The tracks that move in that frame, with their boxes in the crop's pixels.
    moving: dict[Track, NDArray[np.int32]]
    #: A frame in which the subject is elsewhere. It shows the scene sharper than the background.
    vacant_frame: int | None

    def cut(self, pixels: Pixels) -> Pixels:
        left, top, right, bottom = self.box
        return pixels[top:bottom, left:right].copy()


class BoxLabeller:
    """Labels tracks with an object detector's classes."""

    def __init__(self, model: RunningModel, names: Sequence[str]) -> None:
        classes = [each.lower() for each in model.class_names or ()]
        for name in names:
            if classes and name.lower() not in classes:
                near = get_close_matches(name.lower(), set(classes) - {"n/a"}, n=5, cutoff=0)
                raise OptionError(
                    f"{model.name} has no class {name!r}. The nearest are: {', '.join(near)}. "
                    "Or use a detector that takes any name: google/siglip-base-patch16-224.",
                    option="detector_labels",
                )
        is_coco = len(classes) <= 91 and {"person", "skis", "toothbrush"} <= set(classes)
        self._model = model
        self._wanted = {name.lower() for name in names or (_COCO_SUBJECTS if is_coco else ())}

    def label(
        self, crop: Crop, pixels: Pixels, vacant: Pixels | None, min_score: float
    ) -> list[tuple[Track, str, float]]:
        """Return the detections that lie on a moving track and are not part of the scene.

        Args:
            crop: Where the pictures were cut.
            pixels: The crop with the subject.
            vacant: The same place without it, if there is such a picture.
            min_score: The lowest score to return.
        """
        found = [
            (track, label, score, box)
            for label, score, box in self._model.detect(pixels)
            if score >= min_score and (not self._wanted or label.lower() in self._wanted)
            for track, track_box in crop.moving.items()
            if _lies_on(box, track_box)
        ]
        # Someone may pass in front of a parked car, which is also there without them.
        parked = self._model.detect(vacant) if found and vacant is not None else []
        return [
            (track, label, score)
            for track, label, score, box in found
            if all(_overlaps(box, place)[0] < _SAME_PLACE_OVERLAP for *_, place in parked)
        ]


class TextLabeller:
    """Labels tracks with the user's own names, by a text-and-image model."""

    def __init__(self, model: RunningModel, names: Sequence[str]) -> None:
        if not names:
            raise OptionError(
                f"{model.name} compares pictures with names, and has none. Set detector_labels "
                "to what you expect to see, such as fox,dog,person,car.",
                option="detector_labels",
            )
        self._model, self._names = model, names
        things = [*(f"a {name.lower()}" for name in names), *_SCENERY]
        self._texts = _unit(model.embed_text([*(f"a photo of {t}." for t in things), *_NOTHING]))

    def label(
        self, crop: Crop, pixels: Pixels, vacant: Pixels | None, min_score: float
    ) -> list[tuple[Track, str, float]]:
        """Return the name that best fits the crop, if it beats scenery and the vacant place.

        Args:
            crop: Where the pictures were cut.
            pixels: The crop with the subject.
            vacant: The same place without it, if there is such a picture.
            min_score: The lowest score to return.
        """
        names, rivals = self._logits(pixels)
        if vacant is not None and _sigmoid(names - rivals).max() >= min_score:
            rivals = np.maximum(rivals, self._logits(vacant)[0])
        # Names do not compete with each other, or "dog" and "fox" would halve each other's score.
        scores = _sigmoid(names - rivals)
        best = scores.argmax()
        return [(crop.track, self._names[best], scores[best])] if scores[best] >= min_score else []

    def _logits(self, pixels: Pixels) -> tuple[NDArray[np.float32], Any]:
        """Return how well a picture fits each name, and the scenery that it fits best."""
        clip = np.stack([self._model.prepare(pixels)] * self._model.frames_per_clip, axis=1)
        logits = _LOGIT_SCALE * self._texts @ _unit(self._model.embed(clip[None]))[0]
        return logits[: len(self._names)], logits[len(self._names) :].max()


Labeller = BoxLabeller | TextLabeller


def start_detector(job: MotionSettings, progress: Progress | None = None) -> Labeller:
    """Load the job's `detector`, and check `detector_labels` against it.

    Args:
        job: Settings that have a `detector`.
        progress: Told that the work is alive while the model downloads and loads.
    """
    model = started(choose_model(str(job.detector), {}, "detector"), progress)
    if type(model).detect is not RunningModel.detect:
        return BoxLabeller(model, job.detector_labels)
    if type(model).embed_text is not RunningModel.embed_text:
        return TextLabeller(model, job.detector_labels)
    raise OptionError(
        f"{model.name} detects no objects and embeds no text. Choose another detector, such as "
        "facebook/detr-resnet-50 or google/siglip-base-patch16-224.",
        option="detector",
    )


def raised_tracks(
    found: Judgement,
    video: Video,
    detector: Labeller,
    job: MotionSettings,
    background: Pixels,
    progress: Progress,
) -> list[Track]:
    """Return all the tracks. Those that the detector names have labels, and a subject's score."""
    tracks = {track.id: track for track in found.tracks}
    groups = [event.tracks for event in found.events]
    for doubt in sorted(found.doubts, key=lambda each: -each.score)[:_MOST_DOUBTS]:
        # A doubt without tracks, such as a single photo, is shown whole, under an id up to 0.
        frames, boxes = np.array([doubt.peak_frame], np.int32), np.array([doubt.box], np.int32)
        whole = Track(id=-len(groups), frames=frames, boxes=boxes, moving=frames < 0)
        groups.append(doubt.tracks or (whole,))
    for part, labels in labelled(groups, video, detector, job, background, progress).items():
        track = tracks.get(part.id, part)
        score = 1 - (1 - track.score) * (1 - max(labels.values()))
        tracks[part.id] = replace(
            track,
            labels={**track.labels, **labels},
            score=max(score, job.thresholds.motion),
            moving=track.moving if part.moving.any() else np.ones_like(track.moving),
        )
    return list(tracks.values())


def labelled(
    groups: Sequence[Sequence[Track]],
    video: Video,
    detector: Labeller,
    job: MotionSettings,
    background: Pixels,
    progress: Progress,
) -> dict[Track, dict[str, float]]:
    """Return the labels of each track that the detector names, the surest first.

    Args:
        groups: The tracks of each event or doubt. Each group gets up to `detector_frames` crops.
        video: The source, which is read in one forward pass.
        detector: What `start_detector` returned.
        job: Gives `detector_frames` and `detector_score`.
        background: The scene without subjects, at the source's size.
        progress: Told `(crops done, crops)`.
    """
    size = video.info.width, video.info.height
    crops = [crop for group in groups for crop in _best_crops(group, job.detector_frames, size)]
    found = []
    for done, (crop, pixels, vacant) in enumerate(_read(video, crops, background), 1):
        found += detector.label(crop, pixels, vacant, job.detector_score)
        progress(done, len(crops))
    labels: dict[Track, dict[str, float]] = {}
    for track, label, score in sorted(found, key=lambda each: -each[2]):
        labels.setdefault(track, {}).setdefault(label, round(float(score), 4))
    return labels


def _best_crops(group: Sequence[Track], count: int, size: tuple[int, int]) -> list[Crop]:
    """Choose a crop for each track, the best first, and then more from elsewhere along them."""
    tracks = sorted(group, key=lambda t: (-t.score, -_areas(t.boxes[t.moving]).sum()))[:count]
    rows = ([(track, row) for row in _clearest_rows(track, count, size)] for track in tracks)
    chosen = [each for turn in zip_longest(*rows) for each in turn if each]
    # A row that is cropped a second time gets the other width.
    views = [(view, n % 2 != turn) for turn in (0, 1) for n, view in enumerate(chosen)]
    return [_crop(track, row, wide, group, size) for (track, row), wide in views[:count]]


def _clearest_rows(track: Track, count: int, size: tuple[int, int]) -> list[int]:
    """Return the row with the largest box in each of `count` parts of a track, largest first."""
    is_cut = (track.boxes[:, :2] <= 0).any(axis=1) | (track.boxes[:, 2:] >= size).any(axis=1)
    areas = _areas(track.boxes) * np.where(is_cut, _CUT_OFF_WEIGHT, 1)
    # A doubt's track may never count as moving.
    rows = np.flatnonzero(track.moving) if track.moving.any() else np.arange(len(areas))
    best = (int(part[areas[part].argmax()]) for part in np.array_split(rows, count) if len(part))
    return sorted(best, key=lambda row: -areas[row])


def _crop(
    track: Track, row: int, wide: bool, group: Sequence[Track], size: tuple[int, int]
) -> Crop:
    frame, (start, end) = int(track.frames[row]), track.boxes[row].reshape(2, 2)
    side = max(_CONTEXT * (end - start).max(), _MIN_CROP_PIXELS)
    sides = np.minimum(round(max(2 * side, _MIN_WIDE_SHARE * min(size)) if wide else side), size)
    corner = ((start + end - sides) // 2).clip(0, size - sides)
    box = np.concatenate([corner, corner + sides])

    def rows_at(frame: int) -> list[tuple[Track, int]]:
        return [(each, row) for each in group if (row := each.row_of(frame)) is not None]

    def is_vacant(frame: int) -> bool:
        return not any(_overlaps(box, each.boxes[row])[0] for each, row in rows_at(frame))

    moving = {
        each: each.boxes[row] - np.tile(corner, 2)
        for each, row in rows_at(frame)
        if each is track or each.moving[row]
    }
    ends = map(int, track.frames[[0, -1]])
    return Crop(track, frame, box, moving, next(filter(is_vacant, ends), None))


def _read(
    video: Video, crops: Sequence[Crop], background: Pixels
) -> Iterator[tuple[Crop, Pixels, Pixels | None]]:
    """Yield each crop whose frame decodes, with its pixels and those of the vacant place."""
    wanted = defaultdict(list)
    for crop in crops:
        for index in {crop.frame, crop.vacant_frame}:
            if index is not None:
                wanted[index].append(crop)
    held: dict[Crop, dict[int | None, Pixels]] = defaultdict(dict)

    def release(crop: Crop) -> tuple[Crop, Pixels, Pixels | None]:
        cuts = held.pop(crop)
        # A burst's background holds any animal that is in most of its photos.
        lingers = are_photos(video.info) and (len(crop.track.frames) > 1 or crop.track.id <= 0)
        vacant = cuts.get(crop.vacant_frame, None if lingers else crop.cut(background))
        return crop, cuts[crop.frame], vacant

    for frame in patched_stream(video, sorted(wanted)):
        for crop in wanted[index := int(frame.indices)]:
            held[crop][index] = crop.cut(frame.pixels)
            if crop.vacant_frame is None or len(held[crop]) == 2:
                yield release(crop)
    # What is left has lost one of its two frames.
    yield from (release(crop) for crop in list(held) if crop.frame in held[crop])


def _lies_on(box: Any, track_box: Any) -> bool:
    overlap, inside = _overlaps(box, track_box)
    return overlap >= _ON_TRACK_OVERLAP or inside >= _ON_TRACK_INSIDE


def _overlaps(box: Any, other: Any) -> tuple[float, float]:
    """Return the area that two boxes share, as a part of their union and of the first."""
    both = np.array([box, other], float)
    shared = (both[:, 2:].min(axis=0) - both[:, :2].max(axis=0)).clip(0).prod()
    areas = _areas(both)
    return shared / max(areas.sum() - shared, 1), shared / max(areas[0], 1)


def _areas(boxes: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1, dtype=float))


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9))


def _sigmoid(logits: Any) -> Any:
    return (1 + np.tanh(logits / 2)) / 2
