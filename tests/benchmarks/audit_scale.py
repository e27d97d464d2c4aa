"""How long finding copies takes among 2,000 and 20,000 sources, from their saved fingerprints.

    python -m tests.benchmarks.audit_scale SCRATCH_FOLDER [VIDEO...]

For each VIDEO, it first times the audit without peers beside decoding alone.

For the copies, no video is decoded. The fingerprints are drawn: 5 s each, of three blobs that
wander before one of 100 walls, with noise. Every twentieth is a trimmed, brightened and noisier
copy of the one before. They are kept for a second run. The target is at most 15 times the time for
10 times the sources.
"""

import resource
import sys
from pathlib import Path
from time import perf_counter
from unittest import mock

import numpy as np

import vidkit
from tests.benchmarks.timing import in_turns
from vidkit.files import whole
from vidkit.jobs.audit import copies
from vidkit.jobs.audit.alignment import GRID
from vidkit.jobs.audit.candidates import hashes_of
from vidkit.jobs.audit.fingerprint import RATE, Fingerprint, Summary
from vidkit.jobs.audit.job import AuditJob

COUNTS, EVERY, WALLS, FPS = (2_000, 20_000), 20, 100, 24


def cells_of(number):
    is_copy = number % EVERY == EVERY - 1
    scene = number - is_copy
    rng, noise = np.random.default_rng([scene, 0]), np.random.default_rng([number, 1])
    ticks = np.arange(4 * RATE) + noise.uniform(0, RATE) if is_copy else np.arange(5 * RATE)
    turns = rng.uniform(0, 7, (2, 3, 1)) + rng.uniform(0.02, 0.2, (2, 3, 1)) * ticks
    away = np.arange(GRID) - GRID * (0.5 + 0.5 * np.sin(turns))[..., None]
    down, across = np.exp(-((away / rng.uniform(1, 3, (2, 3, 1, 1))) ** 2))
    blobs = np.einsum("b,bty,btx->tyx", rng.uniform(-60, 60, 3), down, across)
    wall = np.random.default_rng([scene % WALLS, 2]).uniform(70, 170, GRID * GRID)
    cells = wall + blobs.reshape(len(ticks), -1)
    cells += noise.normal(0, 1 if is_copy else 0.3, cells.shape)
    return (cells * 1.1 + 10 if is_copy else cells).astype(np.float32)


def source(number, folder):
    path = folder / f"{number}.npz"
    if not path.exists():
        cells = cells_of(number)
        with whole(path) as file:
            Fingerprint(cells, Summary(hashes_of(cells), str(number), 1)).save(file)
    seconds = 4 if number % EVERY == EVERY - 1 else 5
    return copies.Fingerprinted(path, number, range(seconds * FPS), FPS, 1, is_usable=True)


def measure(sources):
    compared = 0

    def counted(*cells, align=copies.align):
        nonlocal compared
        compared += 1
        return align(*cells)

    with mock.patch.object(copies, "align", counted):
        start = perf_counter()
        pairs, _ = copies.find_copies(sources)
        seconds = perf_counter() - start
    planted = {(number - 1, number) for number in range(EVERY - 1, len(sources), EVERY)}
    print(
        f"{len(sources):,} sources: {seconds:.1f} s, {compared:,} pairs compared, "
        f"{len(planted & pairs.keys())} of {len(planted)} copies found, "
        f"{len(pairs.keys() - planted)} false pairs, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB at most",
        flush=True,
    )
    return seconds


def beside_decoding(path):
    def decode():
        with vidkit.open(path) as video:
            for _ in video:
                pass

    job = AuditJob(peers=False)
    times = in_turns({"audit": lambda: job.run(vidkit.Entry(path)), "decode": decode}, rounds=3)
    print(Path(path).name, {name: round(each, 3) for name, each in times.items()})


if __name__ == "__main__":
    for path in sys.argv[2:]:
        beside_decoding(path)
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    few, many = (measure([source(number, folder) for number in range(count)]) for count in COUNTS)
    sys.exit(many > 15 * few)
