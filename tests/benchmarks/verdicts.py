"""Verdicts on made trail-camera clips, and on real wind.

    python -m tests.benchmarks.verdicts [--seeds 100 101 ...] [--scenes FOLDER]

They check that no subject is lost, and set no numbers: `motion_score` does that, on real footage.
Each seed makes one clip of every kind. FOLDER holds CDnet's `fall` and `office` as `video.mp4`,
and `highway` as `input`. With it, half of the clips have a photograph for their ground, and
parts of `fall`'s trees are added, with and without a made subject.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import vidkit
from tests.motion import clips, weather

VERDICTS = "motion", "doubtful", "empty"
GROUNDS = "fall/video.mp4", "office/video.mp4", "highway/input"
# Nothing but leaves moves above this row of `fall`.
TREES_BOTTOM = 240


def photograph(scenes, rng):
    with vidkit.open(scenes / rng.choice(GROUNDS)) as video:
        picture = np.asarray(video[0])
    height = picture.shape[1] * 9 // 16
    return picture[rng.integers(len(picture) - height) :][:height]


def real_wind_kinds(scenes):
    def real_wind(clip):
        width = clip.rng.integers(300, TREES_BOTTOM * 16 // 9)
        height, first = width * 9 // 16, clip.rng.integers(1300)
        top, left = clip.rng.integers((TREES_BOTTOM - height + 1, 720 - width))
        with vidkit.open(scenes / GROUNDS[0]) as video:
            frames = video.stream(range(first, first + clip.seconds * 30, 30 // clip.fps))
            views = [each.pixels[top:, left:][:height, :width].copy() for each in frames]
        clip.scene = clip.lit(views[0])
        return lambda frame, t: np.copyto(frame, clip.lit(views[round(t * clip.fps)]))

    def in_real_wind(clip):
        return clips.both(real_wind(clip), clips.crossing(clip))

    def still_in_real_wind(clip):
        subject = clip.rng.choice([clips.grazing, clips.creeping, clips.peeking])
        return clips.both(real_wind(clip), subject(clip))

    return [real_wind] * 3, [in_real_wind, still_in_real_wind]


def cases(seeds, scenes):
    """Each clip as whether it is occupied, its kind, its own seed and its ground."""
    windy, occupied_windy = real_wind_kinds(scenes) if scenes else ([], [])
    for seed in seeds:
        for occupied, kinds in enumerate([weather.EMPTY + windy, clips.OCCUPIED + occupied_windy]):
            for place, kind in enumerate(kinds):
                own = 1001 * seed + 100 * occupied + place
                real = scenes and (seed // 2 + place // 2) % 2
                ground = photograph(scenes, np.random.default_rng(own)) if real else None
                yield occupied, kind, own, ground


def made(seeds, scenes, folder):
    for occupied, kind, seed, ground in cases(seeds, scenes):
        yield occupied, kind.__name__, clips.record(folder / "clip.mp4", kind, seed, ground)


def report(labelled):
    """Judges each `(occupied, kind, path)`, and says whether no subject was lost."""
    totals, by_kind = (Counter(), Counter()), defaultdict(Counter)
    for occupied, kind, path in labelled:
        verdict = vidkit.detect_motion(path).verdict
        totals[bool(occupied)][verdict] += 1
        by_kind[f"{kind}{' (occupied)' * bool(occupied)}"][verdict] += 1
    print(f"{'':30}", *(f"{each:>9}" for each in VERDICTS))
    for name, counts in {**by_kind, "ALL UNOCCUPIED": totals[0], "ALL OCCUPIED": totals[1]}.items():
        print(f"{name:30}", *(f"{counts[each]:9}" for each in VERDICTS))
    print("target: no occupied clip is empty")
    return not totals[1]["empty"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 104))
    parser.add_argument("--scenes", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return report(made(given.seeds, given.scenes, Path(folder)))


if __name__ == "__main__":
    sys.exit(not main())
