"""How many frames of a training clip each library gets right, on real files.

    python -m tests.benchmarks.real_exactness FILE...

Each is asked for 16 evenly spaced frames in one request. The truth is plain decoding from the start
with PyAV. A frame is wrong only if it is clearly more like another frame than the one asked for.
"""

import sys
from pathlib import Path

import numpy as np

import vidkit
from tests.benchmarks.exactness import with_opencv
from tests.decoders.awkward import open_input
from vidkit.workers import WorkerError

FRAMES = 16


def from_vidkit(path, indices):
    return vidkit.open(path)[indices].pixels


def from_torchcodec(path, indices):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, dimension_order="NHWC", seek_mode="exact")
    return decoder.get_frames_at(indices).data.numpy()


def from_opencv(path, indices):
    return np.stack(list(map(with_opencv(path)[1], indices)))[..., ::-1]


def from_decord(path, indices):
    import decord

    return decord.VideoReader(path).get_batch(indices).asnumpy()


READERS = {
    "vidkit": from_vidkit,
    "TorchCodec": from_torchcodec,
    "decord": from_decord,
    "OpenCV": from_opencv,
}


def small(frame):
    return frame[::4, ::4].astype(np.int16)


def ask(name, path, indices, progress):
    return [small(frame) for frame in READERS[name](path, indices)]


def verdict(name, path, truth):
    indices = np.linspace(0, len(truth) - 1, FRAMES).astype(int).tolist()
    try:
        frames = vidkit.call_isolated(name, ask, name, path, indices, timeout_seconds=60)
    except WorkerError:
        return "error"
    misses = []
    for index, frame in zip(indices, frames, strict=True):
        distances = np.abs(truth - frame).mean(axis=(1, 2, 3))
        if distances.min() < distances[index] / 2:
            misses.append(int(distances.argmin()) - index)
    off = f" (off by {min(misses):+} to {max(misses):+})" if misses else ""
    return f"{FRAMES - len(misses)}{off}"


def main(*paths):
    print(f"| right, of {FRAMES} | {' | '.join(READERS)} |\n|{'---|' * (len(READERS) + 1)}")
    for path in paths:
        with open_input(path) as file:
            frames = file.decode(file.streams.best("video"))
            truth = np.stack([small(frame.to_ndarray(format="rgb24")) for frame in frames])
        row = [f"`{Path(path).name}`", *(verdict(name, path, truth) for name in READERS)]
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
