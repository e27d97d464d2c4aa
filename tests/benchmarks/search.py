"""Search against a bare matrix product: `python -m tests.benchmarks.search [OUTPUTS...]`.

A million random rows are split among that many outputs. The model costs nothing, so the time is the
search's own. Exits with 1 if a search after the first takes more than twice the product's time.
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
import psutil

import vidkit
from tests.benchmarks.timing import in_turns
from vidkit.host.outcomes import Record
from vidkit.jobs.embed.job import EmbedJob
from vidkit.runner.manifest import Manifest
from vidkit.runner.settings import settings_of

WIDTH, MOST_RATIO = 768, 2
QUERY = np.random.default_rng(1).standard_normal(WIDTH, np.float32)


class Reading(vidkit.RunningModel):
    name = "fixed"

    def embed_text(self, texts):
        return QUERY[None]


class Fixed(vidkit.Model):
    """Gives one row for any text."""

    name = "fixed"

    def start(self):
        return Reading()


def write_folder(folder, rows, count):
    """Save the rows as `count` outputs of embed."""
    (source := folder / "video.mp4").touch()
    entry, records = vidkit.Entry(source), []
    made = {"source": entry.address, "status": "done", "source_stamp": entry.state().stamp}
    for number, own in enumerate(np.array_split(rows, count)):
        seconds, name = np.arange(len(own) + 1.0), f"{number:06}"
        frames = 30 * np.arange(len(own) + 1)
        about = {"model": "fixed", "revision": None}
        ends = {"stop_indices": frames[1:], "end_seconds": seconds[1:]}
        starts = frames[:-1, None], seconds[:-1]
        result = vidkit.Embeddings.of(entry, {"rgb": own}, *starts, about, **ends)
        result.save(folder / f"{name}.npz")
        records.append(Record(name=name, output=f"{name}.npz", **made))
    Manifest(folder).rewrite(settings_of(EmbedJob(model="fixed")), records)


def measured(work):
    """The seconds that it takes, and the most MiB that it adds to resident memory."""
    process, ended = psutil.Process(), Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not ended.wait(0.002):
            sizes.append(process.memory_info().rss)

    (watcher := Thread(target=watch, daemon=True)).start()
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    ended.set()
    watcher.join()
    return seconds, (max(sizes) - sizes[0]) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", type=int, nargs="*", default=[1000])
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    vidkit.register(Fixed)
    rows = np.random.default_rng(0).random((arguments.rows, WIDTH), np.float32)
    rows -= 0.5
    rows /= np.sqrt(np.vecdot(rows, rows))[:, None]
    query, ratios = QUERY / np.linalg.norm(QUERY), []
    for count in arguments.outputs:
        with TemporaryDirectory() as folder:
            write_folder(Path(folder), rows, count)
            search = partial(vidkit.search, folder, "anything")
            first, first_mib = measured(search)
            assert abs(search()[0].columns["score"] - (rows @ query).max()) < 1e-5
            times = in_turns({"bare": lambda: rows @ query, "search": search})
            ratios.append(times["search"] / times["bare"])
            print(
                f"{len(rows):,} rows in {count:,} outputs: first {first:.1f} s (+{first_mib:.0f} "
                f"MiB), then {1000 * times['search']:.0f} ms (+{measured(search)[1]:.0f} MiB); "
                f"bare product {1000 * times['bare']:.0f} ms; ratio {ratios[-1]:.2f}",
                flush=True,
            )
    sys.exit(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    main()
