"""A review in MegaDetector's output format, for Timelapse and other camera-trap tools.

The format is described at https://lila.science/megadetector-output-format.
"""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.written import DETECTOR
from vidkit.lists.decisions import KEEP
from vidkit.lists.rows import labels_in

# Other tools know the first three by their numbers.
_CATEGORIES = ("animal", "person", "vehicle", "motion")

#: A source, one of its frames, and a box in that; no box for all of the picture.
_Place = tuple[ReviewedSource, int, Sequence[int]]


def write_megadetector(
    path: Path,
    folder: Path,
    sources: Sequence[ReviewedSource],
    found: Sequence[ReviewedEvent],
    least_score: float,
) -> None:
    """`least_score` is that of a doubt."""
    categories = {name: str(number) for number, name in enumerate(_CATEGORIES, 1)}
    detections: dict[tuple[ReviewedSource, str], list[dict[str, Any]]] = defaultdict(list)

    def add(place: _Place, label: str, score: float) -> None:
        footage, frame, box = place
        name = label.lower() if label.lower() in _CATEGORIES else label
        detection = {
            "category": categories.setdefault(name, str(len(categories) + 1)),
            "conf": round(score, 4),
            "bbox": _relative(box, footage),
        }
        files = _files(footage)
        if _is_video(footage):
            detections[footage, files[0]].append(detection | {"frame_number": frame})
        elif frame < len(files):
            detections[footage, files[frame]].append(detection)

    for item in (each for each in found if each.verdict != "empty"):
        score = 1 if item.decision == KEEP else max(item.score, least_score)
        for place in _places(item, folder):
            if place[0].verdict != "empty":
                add(place, _label(item.label, item.ranked_labels), score)
    images: dict[str, dict[str, Any]] = {}
    for footage in sources:
        for number, file in enumerate(_files(footage)):
            # What `sort` would keep must not look blank.
            is_kept = footage.decision == KEEP
            if footage.report and (
                is_kept or not (footage.verdict == "empty" or detections[footage, file])
            ):
                frame = _first_frame(footage) if _is_video(footage) else number
                add((footage, frame, ()), _label(footage.label, ()), 1 if is_kept else least_score)
            _enter(images.setdefault(file, {"file": file}), footage, detections[footage, file])
    thresholds = {
        f"{each}_detection_threshold": least_score for each in ("typical", "conservative")
    }
    stored = {
        "info": {"format_version": "1.6", "detector": DETECTOR, "detector_metadata": thresholds},
        "detection_categories": {number: name for name, number in categories.items()},
        "images": [*images.values()],
    }
    path.write_text(json.dumps(stored) + "\n")


def _enter(image: dict[str, Any], footage: ReviewedSource, found: list[dict[str, Any]]) -> None:
    """Several stretches of a file share its entry."""
    if not footage.report:
        image |= {"failure": footage.reason, "detections": None}
    elif "failure" not in image:
        image["detections"] = [*image.get("detections", ()), *found]
        if _is_video(footage):
            frames = {_first_frame(footage), *(each["frame_number"] for each in found)}
            image["frame_rate"] = footage.fps
            image["frames_processed"] = sorted(frames.union(image.get("frames_processed", ())))


def _places(item: ReviewedEvent, folder: Path) -> Iterator[_Place]:
    """Where it is best seen in each video, and where it is in each photo."""
    for footage, start, _ in item.parts:
        own = [each for source, each in item.findings if source is footage and "peak_box" in each]
        if not own:
            yield footage, round(start * footage.fps), ()
        for each in own:
            tracked = [] if _is_video(footage) else [*_tracked(footage, each, folder)]
            yield from tracked or [(footage, each["peak_frame"], each["peak_box"] or ())]


def _tracked(footage: ReviewedSource, found: dict[str, Any], folder: Path) -> Iterator[_Place]:
    with suppress(OSError, ValueError):
        tracks = folder / str(footage.record.output) / "tracks.txt"
        for line in tracks.read_text().splitlines() if found.get("tracks") else ():
            frame, track, left, top, width, height = map(int, line.split(",")[:6])
            if track in found["tracks"] and found["start_frame"] < frame <= found["end_frame"] + 1:
                yield footage, frame - 1, (left - 1, top - 1, left - 1 + width, top - 1 + height)


def _is_video(footage: ReviewedSource) -> bool:
    return not (footage.is_burst or footage.photos)


def _first_frame(footage: ReviewedSource) -> int:
    return int(footage.report.get("scanned_frames", [0])[0])


def _files(footage: ReviewedSource) -> list[str]:
    """The video, or each photo."""
    folder = posixpath.dirname(footage.key) if footage.is_burst else footage.key
    names = footage.photos or [each.name for each in footage.entry.place.photos()]
    return [posixpath.join(folder, each) for each in names] or [footage.key]


def _label(decided: str, detected: Sequence[str]) -> str:
    return str(next(iter((*labels_in(decided), *detected)), "motion"))


def _relative(box: Sequence[int], footage: ReviewedSource) -> list[float]:
    if not box:
        return [0, 0, 1, 1]
    size = [footage.report["video"][side] for side in ("width", "height")] * 2
    left, top, right, bottom = (round(at / side, 4) for at, side in zip(box, size, strict=True))
    return [left, top, round(right - left, 4), round(bottom - top, 4)]
