"""Opening a pack of 240,000 videos, and the memory that its table adds to a DataLoader's worker.

python -m tests.benchmarks.pack_table

The rows have Kinetics' keys and 400 labels, and share one small part. Each worker looks up every
row and reads a clip. Its memory is the pages that it alone has written, which only Linux reports.
The same rows as a list of entries show what a copy of the table costs.
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import psutil
from torch.utils.data import DataLoader, Dataset

import vidkit
from tests.benchmarks.timing import in_turns
from vidkit.jobs.pack.table import TABLE, write_table
from vidkit.testing import numbered_video
from vidkit.training import ClipDataset

ROWS, CLASSES = 240_000, 400
MOST_SECONDS, MOST_MB = 3, 10


class Visit(Dataset):
    """One item: the worker's own megabytes, once it has seen every row."""

    def __init__(self, clips):
        self.clips = clips

    def __len__(self):
        return 1

    def __getitem__(self, index):
        assert all(entry.key for entry in self.clips.entries)
        assert self.clips[-1]["data"].any()
        return sum(each.private_dirty for each in psutil.Process().memory_maps()) / 1e6


def worker_mb(sources, start):
    visit = Visit(ClipDataset(sources, sampler="tsn"))
    [megabytes] = DataLoader(visit, None, num_workers=1, multiprocessing_context=start)
    return megabytes


def packed(video, folder, count):
    pack = vidkit.pack(video, folder, progress=False)
    labels = ([f"action number {n % CLASSES}"] for n in range(count))
    rows = [
        pack.rows[0]
        | {"key": f"{each[0]}/{n:011}_000010_000020.mp4", "labels": each, "label_names": each}
        for n, each in enumerate(labels)
    ]
    write_table(folder / TABLE, rows, pack.settings)
    return folder


def main(folder):
    video = numbered_video(folder / "a.mp4", 16)
    small, large = (packed(video, folder / str(count), count) for count in (1, ROWS))
    began = perf_counter()
    assert len(ClipDataset(large).classes) == CLASSES
    first, later = perf_counter() - began, in_turns({0: lambda: ClipDataset(large)})[0]
    size = (large / TABLE).stat().st_size / 1e6
    print(f"A table of {size:.0f} MB opens in {first:.3f} s, and again in {later:.3f} s")
    missed = first > MOST_SECONDS
    for start in ("fork", "spawn"):
        base = worker_mb(small, start)
        added = worker_mb(large, start) - base
        copied = worker_mb(list(ClipDataset(large).entries), start) - base
        print(f"{start}: {base:.0f} MB for one row, {added:+.1f} for all, {copied:+.0f} as a list")
        missed |= added > MOST_MB
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
