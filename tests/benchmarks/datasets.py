"""Whole items through a 2-worker DataLoader, from a pack and from stretches of a long file.

python -m tests.benchmarks.datasets {pack,stretches} [--dtype uint8] [--rounds 5]

The rival reads the same frames from the originals with TorchCodec's exact mode, opening the file
for each item, and crops 224 pixels. The long file is a Kinetics clip, 180 times over. Ready-made
items show what the DataLoader itself costs.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import av
from torch.utils.data import DataLoader

import vidkit
from tests.benchmarks.dataloader import KINETICS, PeerDataset, drain, read_with_torchcodec
from tests.benchmarks.timing import in_turns
from tests.material import SHARED
from vidkit.training import ClipDataset

COPIES = 180
TARGETS = {"pack": {"uint8": 10, "float32": 5}, "stretches": {"uint8": 1.3, "float32": 1.3}}


def looped(source, path):
    with av.open(source) as given, av.open(path, "w") as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        packets = [each for each in given.demux(video=0) if each.size]
        length = max(p.pts + p.duration for p in packets) - min(p.pts for p in packets)
        for shift in range(0, COPIES * length, length):
            for each in packets:
                copy = av.Packet(bytes(each))
                copy.pts, copy.dts, copy.duration = (
                    each.pts + shift,
                    each.dts + shift,
                    each.duration,
                )
                copy.time_base, copy.is_keyframe = each.time_base, each.is_keyframe
                copy.stream = stream
                made.mux(copy)
    return path


def ratio(sources, originals, sampler, dtype, rounds):
    transform = vidkit.transform("resize_crop", crop="random", dtype=dtype)
    ours = ClipDataset(sources, sampler=vidkit.sampler(sampler, train=True), transform=transform)
    chosen = [item["indices"].ravel().tolist() for item in ours]
    peer = PeerDataset(read_with_torchcodec, originals, chosen, transform, [256], 224)
    datasets = ours, peer, [{"data": ours[0]["data"]}] * len(ours)
    loaders = [DataLoader(d, 2, num_workers=2, persistent_workers=True) for d in datasets]
    seconds = in_turns({each: partial(drain, each) for each in loaders}, rounds).values()
    own, peers, ready = (len(ours) / each for each in seconds)
    print(f"{sampler}: {own:.1f} and {peers:.1f} clips a second, {own / peers:.2f}x")
    print(f"  ready-made items: {ready:.1f}")
    return own / peers


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=TARGETS)
    parser.add_argument("--dtype", choices=["float32", "uint8"], default="float32")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    files = [SHARED / "real/videos" / name for name in KINETICS]
    if given.source == "pack":
        rows = [vidkit.Entry(files[n % 2]) for n in range(32)]
        sources = vidkit.pack(rows, folder / "pack", progress=False)
    else:
        long = looped(files[1], folder / "long.mp4")
        sources = rows = [
            vidkit.Entry(long, start_seconds=n * 213, end_seconds=n * 213 + 6) for n in range(8)
        ]
    samplers = "tsn", "uniform", "strided"
    mean = geometric_mean(ratio(sources, rows, s, given.dtype, given.rounds) for s in samplers)
    print(f"{mean:.2f}x TorchCodec in geometric mean")
    return mean < TARGETS[given.source][given.dtype]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
