"""Who returns the right frame from which kind of file, as a Markdown table.

    python -m tests.benchmarks.exactness [FOLDER]

Every frame shows its own number, and is asked for alone, in a shuffled order. FOLDER replaces the
self-made videos with others like them, whose numbers are in its expected.json.
"""

import json
import sys
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import vidkit
from tests.decoders.awkward import KINDS
from vidkit.testing import read_number
from vidkit.workers import WorkerError, run_isolated


def with_vidkit(path):
    video = vidkit.open(path)
    return len(video), video.__getitem__


def with_torchcodec(path):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(str(path), dimension_order="NHWC", seek_mode="exact")
    return len(decoder), decoder.__getitem__


def with_opencv(path):
    import cv2

    capture = cv2.VideoCapture(str(path))

    def frame(index):
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        return capture.read()[1]

    return int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), frame


def with_decord(path):
    import decord

    reader = decord.VideoReader(str(path))
    return len(reader), lambda index: reader[index].asnumpy()


#: Name -> the module it needs, and a function from a path to the frame count and a frame getter.
READERS = {
    "vidkit": ("av", with_vidkit),
    "TorchCodec": ("torchcodec", with_torchcodec),
    "OpenCV": ("cv2", with_opencv),
    "decord": ("decord", with_decord),
}


def verdict(case, progress):
    reader, path, numbers = case
    count, frame = READERS[reader][1](path)
    for done, index in enumerate(np.random.default_rng(0).permutation(len(numbers)).tolist()):
        progress(done, len(numbers))
        if (pixels := frame(index)) is None:
            return "error"
        if read_number(pixels) != numbers[index]:
            return "wrong frames"
    return "exact" if count == len(numbers) else "wrong count"


def verdicts(reader, files):
    cases = [(reader, path, numbers) for path, numbers in files.items()]
    for (_, path, _), found in run_isolated(verdict, cases, timeout_seconds=30, quiet=True):
        if isinstance(found, WorkerError) and found.reason != "raised":
            found = found.reason
        yield path, found if isinstance(found, str) else "error"


def print_table(files):
    readers = [name for name, (module, _) in READERS.items() if find_spec(module)]
    found = {reader: dict(verdicts(reader, files)) for reader in readers}
    alike = defaultdict(list)
    for path in files:
        alike[tuple(found[reader][path] for reader in readers)].append(f"`{path.name}`")
    rows = [["files", *readers], ["---"] * (len(readers) + 1)]
    for words in sorted(alike, key=lambda words: (-words.count("exact"), words)):
        rows.append([", ".join(alike[words]), *words])
    totals = [f"**{list(found[reader].values()).count('exact')}**" for reader in readers]
    for row in [*rows, [f"**exact, of {len(files)}**", *totals]]:
        print(f"| {' | '.join(row)} |")


def main(folder=None):
    if folder:
        shown = json.loads(Path(folder, "expected.json").read_text())
        return print_table({Path(folder, name).absolute(): shown[name] for name in shown})
    with tempfile.TemporaryDirectory() as made:
        print_table({Path(made, name): make(Path(made, name)) for name, make in KINDS.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
