"""Whole items through a 2-worker DataLoader, from a pack and from stretches of a long file.

python -m tests.benchmarks.datasets [ROUNDS]

The rival reads the same frames from the originals with TorchCodec's exact mode, opening the file
for each item, and crops 224 pixels. The long file is a Kinetics clip, 180 times over.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import av
from torch.utils.data import DataLoader

import vidkit
from tests.benchmarks.dataloader import KINETICS, PeerDataset, drain, read_with_torchcodec
from tests.benchmarks.timing import in_turns
from tests.material import SHARED
from vidkit.training import ClipDataset

ITEMS, COPIES = 8, 180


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


def ratio(sources, originals, sampler, rounds):
    transform = vidkit.transform("resize_crop", crop="random")
    ours = ClipDataset(sources, sampler=vidkit.sampler(sampler, train=True), transform=transform)
    chosen = [item["indices"].ravel().tolist() for item in ours]
    peer = PeerDataset(read_with_torchcodec, originals, chosen, transform, [256], 224)
    loaders = [DataLoader(d, 2, num_workers=2, persistent_workers=True) for d in (ours, peer)]
    own, peers = in_turns({each: partial(drain, each) for each in loaders}, rounds).values()
    print(
        f"  {sampler}: {ITEMS / own:.1f} and {ITEMS / peers:.1f} clips a second, {peers / own:.2f}x"
    )
    return peers / own


def main(folder, rounds):
    files = [SHARED / "real/videos" / name for name in KINETICS]
    clips = [vidkit.Entry(files[n % 2]) for n in range(ITEMS)]
    long = looped(files[1], folder / "long.mp4")
    parts = [
        vidkit.Entry(long, start_seconds=n * 213, end_seconds=n * 213 + 6) for n in range(ITEMS)
    ]
    pack, missed = vidkit.pack(clips, folder / "pack", progress=False), False
    for name, sources, rows, target in [("pack", pack, clips, 5), ("stretches", parts, parts, 1.3)]:
        print(name)
        missed |= (
            min(ratio(sources, rows, s, rounds) for s in ("tsn", "uniform", "strided")) < target
        )
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 7))
