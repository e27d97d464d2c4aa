"""Fit the weights of motion's score on real footage, and try them on each camera left out in turn.

    python -m tests.benchmarks.motion_score CARD --scenes FOLDER... --occupied FOLDER...

`CARD` has `clips/` and `photos/`, with `clips.csv` and `photos.csv`, whose `label` is `occupied`
or `vacant`. A clip's name starts with its camera and `_`. Scenes are as for `motion_quality`, and
are cut into short clips by their ground truth. Each `--occupied` folder is one more camera.
"""

import argparse
import csv
import math
import pickle
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np

import vidkit
from vidkit.jobs.motion import MotionJob, score
from vidkit.jobs.motion.photos import are_photos
from vidkit.jobs.motion.pipeline import Pipeline
from vidkit.jobs.motion.recording import Segment
from vidkit.jobs.motion.score import (
    BIAS,
    WEIGHTS,
    TrackFeatures,
    caption_strips,
    score_of,
    with_features,
)
from vidkit.jobs.motion.tracking import Tracklet
from vidkit.lists.find import find_sources
from vidkit.testing import write_video

FRAMES, STEP, FPS, MOVING = 200, 2, 15, 255
# A cut with less than this of a subject, or with only its shadow, is left out.
LEAST_SHARE = 0.002
#: What it costs to be under the doubt's threshold, under the event's, and over each.
#: The footage has no brief visits, so each best track also counts for one second, and one sample.
COSTS = {
    "occupied": (6, 1, 0, 0),
    "one second": (1, 0, 0, 0),
    "one sample": (0.5, 0, 0, 0),
    "vacant": (0, 0, 3, 3),
}
EXTRA_WEIGHT, RIDGE, SHARPNESS = 0.4, 0.1, 4


class Example(NamedTuple):
    group: str
    camera: str
    name: str
    kind: str
    #: A row for each tracklet.
    features: np.ndarray
    tracklets: list


def card_sources(card):
    with (card / "clips.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            yield "clips", row["file"].split("_")[0], row["label"], card / "clips" / row["file"]
    with (card / "photos.csv").open(encoding="utf-8") as file:
        labels = {Path(row["file"]).name: row["label"] for row in csv.DictReader(file)}
    for entry in find_sources(card / "photos", burst_gap_seconds=5):
        label = min(labels[each.name] for each in entry.place.photos())
        yield "bursts", entry.key.split("/")[0], label, entry


def scene_sources(scene, folder):
    """Stretches of the scored part, each as the whole picture and as its quarters."""
    first, last = map(int, (scene / "temporalROI.txt").read_text().split())
    with vidkit.open(
        next(p for p in (scene / "input", scene / "video.mp4") if p.exists())
    ) as video:
        for start in range(first - 1, last - FRAMES + 1, FRAMES):
            numbers = range(start, start + FRAMES, STEP)
            frames = np.stack([each.pixels.copy() for each in video.stream(numbers)])
            names = (scene / f"groundtruth/gt{number + 1:06}.png" for number in numbers)
            truths = np.stack([cv2.imread(name, cv2.IMREAD_GRAYSCALE) for name in names])
            rows, columns = ((slice(side // 2), slice(side // 2, None)) for side in truths[0].shape)
            parts = [np.s_[:], *(np.s_[:, row, column] for row in rows for column in columns)]
            for number, part in enumerate(parts):
                occupied = (truths[part] == MOVING).mean(axis=(1, 2)).max() >= LEAST_SHARE
                if occupied or not truths[part].any():
                    path, options = folder / f"{scene.name}_{start}_{number}.mp4", {"crf": "18"}
                    write_video(path, frames[part], fps=FPS, options=options)
                    yield "others", scene.name, "occupied" if occupied else "vacant", path


def scanned(source):
    """Its tracklets, and where its captions would be."""
    with vidkit.open(source) as video:
        pipeline = Pipeline(MotionJob(), video, np.zeros(len(video), bool))
        found = [each for each, _ in pipeline.tracklets([Segment(video, video.stretch)])]
        return found, caption_strips(pipeline.segmenter.window, is_in_photos=are_photos(video.info))


def examples(group, camera, kind, name, tracklets, strips):
    def described(tracklets):
        return dict(with_features([(math.inf, tracklets)], strips, MotionJob().min_event_seconds))

    def strength(region):
        return region.contrast * math.sqrt(region.area) * region.moving

    every = described(tracklets)
    rows = np.array([*every.values()]).reshape(-1, len(WEIGHTS))
    yield Example(group, camera, name, kind, rows, [*every])
    if kind == "occupied" and group != "bursts" and tracklets:
        best = max(tracklets, key=lambda each: sum(map(strength, each.regions)))
        peak = best.seconds[int(np.argmax([*map(strength, best.regions)]))]
        for brief, reach in (("one second", 0.5), ("one sample", 0)):
            kept = np.flatnonzero(np.abs(np.array(best.seconds) - peak) <= reach)
            columns = best.regions, best.numbers, best.seconds, best.lengths
            piece = Tracklet(*([column[row] for row in kept] for column in columns))
            features = described([piece, *(each for each in tracklets if each is not best)])[piece]
            yield Example(group, camera, name, brief, np.array([features]), [piece])


def sigmoid(logits):
    return (1 + np.tanh(logits / 2)) / 2


def fit(examples):
    """The weights, the bias, and how far the doubt's threshold lies below the event's, in logits.

    A source's score is its best track's, so only that one is pushed.
    """
    examples = [each for each in examples if len(each.features)]
    counts = Counter((each.camera, each.kind) for each in examples)
    costs = np.array(
        [
            np.multiply(COSTS[e.kind], EXTRA_WEIGHT if e.group == "others" else 1)
            # In photos, the doubt's threshold does not go by the weights.
            * ((0, 1, 0, 1) if e.group == "bursts" else np.ones(4))
            / math.sqrt(counts[e.camera, e.kind])
            for e in examples
        ]
    )
    lengths = [len(each.features) for each in examples]
    starts, owners = np.cumsum([0, *lengths[:-1]]), np.repeat(np.arange(len(examples)), lengths)
    rows = np.concatenate([each.features for each in examples])
    middle = np.mean([each.features.max(axis=0) for each in examples], axis=0)
    rows = np.column_stack([rows - middle, np.ones(len(rows))])
    values, speed = np.r_[np.ones(len(WEIGHTS) - 2), -1, -1, 0, 2], 0
    for _ in range(600):
        logits = rows @ values[:-1]
        best = np.maximum.reduceat(logits, starts)
        shares = np.exp(SHARPNESS * (logits - best[owners]))
        shares /= np.add.reduceat(shares, starts)[owners]
        over = best + values[-1], best
        pulls = costs * sigmoid(np.column_stack([-over[0], -over[1], *over])) * (-1, -1, 1, 1)
        slope = np.r_[rows.T @ (pulls.sum(axis=1)[owners] * shares), pulls[:, ::2].sum()]
        slope[:-3] += 2 * RIDGE * values[:-3]
        speed = 0.9 * speed - 0.004 * slope
        values += speed
    return values[:-2], values[-2] - middle @ values[:-2], values[-1]


def best_score(example, weights, bias):
    with patch.multiple(score, WEIGHTS=weights, BIAS=bias):
        rows, is_burst = (
            (TrackFeatures(*row) for row in example.features),
            example.group == "bursts",
        )
        pairs = zip(example.tracklets, rows, strict=True)
        return max((score_of(*pair, is_in_photos=is_burst) for pair in pairs), default=0)


def report(sources, scores):
    """How many vacant sources each threshold sets aside, and how many occupied ones it loses."""
    thresholds = (0.03, 0.06, 0.13, 0.2, 0.3, 0.5)
    print(f"{'score under':28}" + "".join(f"{each:6}" for each in thresholds))
    for group, kind in sorted({(each.group, each.kind) for each in sources}):
        own = [
            s for e, s in zip(sources, scores, strict=True) if (e.group, e.kind) == (group, kind)
        ]
        counts = "".join(f"{np.less(own, each).sum():6}" for each in thresholds)
        print(f"{f'{group}, {kind} ({len(own)})':28}{counts}")
    for kind, sign in (("occupied", 1), ("vacant", -1)):
        pairs = [(s, e.name) for e, s in zip(sources, scores, strict=True) if e.kind == kind]
        worst = sorted(pairs, key=lambda pair: sign * pair[0])[:24]
        print(f"worst {kind}:", ", ".join(f"{name} {each:.3f}" for each, name in worst))


def gathered(options):
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        sources = [*card_sources(options.card)]
        sources += (each for s in options.scenes for each in scene_sources(s, Path(scratch)))
        for folder in options.occupied:
            sources += (("others", folder.name, "occupied", e) for e in find_sources(folder))
        return [(*about, source.name, *scanned(source)) for *about, source in sources]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("card", type=Path)
    parser.add_argument("--scenes", type=Path, nargs="*", default=[])
    parser.add_argument("--occupied", type=Path, nargs="*", default=[])
    parser.add_argument("--not-fitted", nargs="*", default=[], help="sources with unsure labels")
    parser.add_argument("--keep", type=Path, help="a file in which to keep and reuse the tracklets")
    options = parser.parse_args()
    is_kept = options.keep and options.keep.exists()
    found = pickle.loads(options.keep.read_bytes()) if is_kept else gathered(options)
    if options.keep:
        options.keep.write_bytes(pickle.dumps(found))
    every = [example for source in found for example in examples(*source)]
    fitted = [each for each in every if each.name not in options.not_fitted]
    sources = [each for each in every if each.kind in ("occupied", "vacant")]

    weights, bias, gap = fit(fitted)
    print(f"fitted: {TrackFeatures(*weights.round(2).tolist())}, bias {bias:.2f}")
    print(f"doubts from {sigmoid(-gap):.3f}\nin use: {WEIGHTS}, bias {BIAS}")
    cameras = {each.camera for each in sources}
    without = {c: fit([each for each in fitted if each.camera != c]) for c in cameras}
    print(f"\nWith each of {len(cameras)} cameras left out in turn:")
    report(sources, [best_score(each, *without[each.camera][:2]) for each in sources])


if __name__ == "__main__":
    main()
