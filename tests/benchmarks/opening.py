"""Opening a 30-minute H.264 MP4, and training on stretches of it, beside TorchCodec's exact mode.

python -m tests.benchmarks.opening [--rounds 9] [FILE]

Without a file, a Kinetics clip is repeated by stream copy, with its sound. Both libraries decode
on one thread. Later opens are timed in new processes, after the imports and one short clip.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import av
import numpy as np

import vidkit
from tests.benchmarks.timing import in_turns
from tests.material import SHARED

CLIP = SHARED / "real/videos/R6llTwEh07w.mp4"
LARGER_CLIP = SHARED / "real/videos/cockatoo_yuv420.mp4"
SECONDS, STRETCHES = 1800, 16


def write_long(path, clip=CLIP):
    with av.open(str(clip)) as old, av.open(str(path), "w") as new:
        streams = [new.add_stream_from_template(each, opaque=True) for each in old.streams]
        packets = [each for each in old.demux() if each.size]
        length = max(stream.frames * first_step(packets, stream) for stream in old.streams)
        for turn in range(round(SECONDS / length)):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), round(turn * length / packet.time_base)
                copy.pts, copy.dts = packet.pts + shift, packet.dts + shift
                copy.time_base, copy.duration = packet.time_base, packet.duration
                copy.is_keyframe, copy.stream = packet.is_keyframe, streams[packet.stream_index]
                new.mux(copy)
    return path


def first_step(packets, stream):
    return max(each.duration for each in packets if each.stream is stream) * stream.time_base


def open_with(library, path):
    if library == "vidkit":
        return vidkit.open(path, vidkit.decoder("pyav", threads=1))
    from torchcodec.decoders import VideoDecoder

    return VideoDecoder(path, seek_mode="exact", num_ffmpeg_threads=1, dimension_order="NHWC")


def first_open(library, path):
    shutil.rmtree(os.environ["VIDKIT_CACHE"], ignore_errors=True)
    return open_with(library, path)


def first_open_and_clip(library, path):
    video = first_open(library, path)
    indices = list(range(len(video) // 2, len(video) // 2 + 32, 2))
    return np.asarray(video[indices] if library == "vidkit" else video.get_frames_at(indices).data)


def open_in_new_process(library, path):
    command = [sys.executable, "-m", __spec__.name, "--time-one", library, str(path)]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def time_one(library, path):
    open_with(library, CLIP)
    start = perf_counter()
    open_with(library, path)
    print(perf_counter() - start)


def stretches(path, rounds):
    from torch.utils.data import DataLoader

    from tests.benchmarks.dataloader import RECIPES, PeerDataset, drain, read_with_torchcodec
    from vidkit.training import ClipDataset

    with vidkit.open(path) as video:
        starts = np.linspace(0, video.info.duration_seconds - 11, STRETCHES).tolist()
    entries = [vidkit.Entry(path, key=str(s), start_seconds=s, end_seconds=s + 10) for s in starts]
    for name, (sampler, transform, *sizes) in RECIPES.items():
        sampler, transform = vidkit.sampler(sampler, train=True), vidkit.transform(transform)
        ours = ClipDataset(entries, sampler=sampler, transform=transform)
        items = list(ours)
        assert all(item["seconds"].min() >= s - 0.1 for item, s in zip(items, starts, strict=True))
        chosen = [item["indices"].ravel().tolist() for item in items]
        theirs = PeerDataset(read_with_torchcodec, entries, chosen, transform, *sizes)
        assert (theirs[5]["data"] - items[5]["data"]).abs().mean() < 0.02
        loaders = {
            library: DataLoader(dataset, batch_size=4, num_workers=2, persistent_workers=True)
            for library, dataset in (("vidkit", ours), ("TorchCodec", theirs))
        }
        yield name, in_turns({n: partial(drain, each) for n, each in loaders.items()}, rounds)


def measure(path, rounds):
    libraries = ("TorchCodec", "vidkit")
    work = {library: partial(first_open_and_clip, library, path) for library in libraries}
    assert np.abs(work["vidkit"]().astype(np.int16) - work["TorchCodec"]()).mean() < 2
    yield "first open, and 16 frames", in_turns(work, rounds), 1
    with tempfile.TemporaryDirectory() as folder:
        larger = write_long(Path(folder, "larger.mp4"), LARGER_CLIP)
        for name, file in (("first open alone", path), ("first open alone, at 720p", larger)):
            work = {library: partial(first_open, library, file) for library in libraries}
            yield name, in_turns(work, rounds), 1
    times = [[open_in_new_process(library, path) for library in libraries] for _ in range(3)]
    yield "a later open", dict(zip(libraries, map(median, np.transpose(times)), strict=True)), 0.2
    for name, seconds in stretches(path, rounds // 3):
        yield f"{STRETCHES} stretches: {name}", seconds, 1 / 1.3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--time-one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time_one:
        return time_one(arguments.time_one, arguments.file)
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VIDKIT_CACHE"] = str(Path(folder, "cache"))
        path = arguments.file or write_long(Path(folder, "long.mp4"))
        print(f"{path.stat().st_size / 1e6:.0f} MB\n| | vidkit | TorchCodec | share of its time |")
        for name, seconds, most in measure(path, arguments.rounds):
            ours, theirs = seconds["vidkit"], seconds["TorchCodec"]
            print(f"| {name} | {ours * 1e3:.0f} ms | {theirs * 1e3:.0f} ms | {ours / theirs:.2f} |")
            missed |= bool(ours / theirs > most)
    return missed


if __name__ == "__main__":
    sys.exit(main())
