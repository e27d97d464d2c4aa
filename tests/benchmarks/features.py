"""Loading a YouTube-8M record, beside `pickle.load` and float64 arithmetic.

python -m tests.benchmarks.features [RECORD.pkl]
"""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import vidkit
from tests.benchmarks.timing import in_turns
from tests.features.records import plain_youtube8m, youtube8m_record
from tests.material import SHARED

TARGET = 3


def compare(path):
    def plain():
        with path.open("rb") as file:
            return plain_youtube8m(pickle.load(file, encoding="bytes"))

    def ours():
        return vidkit.load_features(path).to_dict()

    expected, found = plain(), ours()
    assert all(np.array_equal(found[name], expected[name]) for name in expected)
    ratios = []
    # A turn of one load starts with caches that the other contender has just emptied.
    for loads in (1, 25):
        turns = {"plain": repeated(plain, loads), "vidkit": repeated(ours, loads)}
        seconds = in_turns(turns, rounds=500 // loads)
        ratios.append(seconds["plain"] / seconds["vidkit"])
        times = ", ".join(f"{name} {1000 * each / loads:.2f} ms" for name, each in seconds.items())
        print(f"{path.name}, {loads} a turn: {times}, {ratios[-1]:.1f}x (target {TARGET}x)")
    return min(ratios)


def repeated(work, times):
    def turn():
        for _ in range(times):
            work()

    return turn


def main():
    path = Path(sys.argv[1]) if sys.argv[1:] else SHARED / "real/features/yt8m_example.pkl"
    with TemporaryDirectory() as folder:
        if not path.exists():
            print(f"{path} is not there; using a generated record.")
            path = Path(folder) / "generated.pkl"
            path.write_bytes(pickle.dumps(youtube8m_record(170), 2))
        sys.exit(compare(path) < TARGET)


if __name__ == "__main__":
    main()
