"""Reading clips from a pack, beside TorchCodec's exact mode: one thread each.

python -m tests.benchmarks.pack [--keep FOLDER] [--rounds 7] [FILE...]

TorchCodec reads the originals, and also the pack's frames re-encoded as all-keyframe MP4s at the
pack's quality: with x264's defaults, and tuned for quick decoding. Every contender opens its file
for each clip.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import process_time

import cv2
import numpy as np
import torch

import vidkit
from tests.benchmarks.reading import FILES, patterns, with_torchcodec
from tests.benchmarks.timing import in_turns
from tests.material import SHARED
from vidkit.jobs.pack import PackJob
from vidkit.lists.find import find_sources
from vidkit.testing import write_video

#: By the originals' short side, and against all-keyframe files.
TARGETS, TARGET_FOR_KEYFRAMES = {256: 10, 720: 30}, 1.5
LEAST_DB, MOST_SIZE_AT_256 = 37, 4
TUNINGS = {"defaults": {}, "fastdecode": {"tune": "fastdecode"}}


def from_pack(entry, indices):
    with vidkit.open(entry) as video:
        return video[indices].pixels


def seconds_to_pack(path):
    began = process_time()
    PackJob().run(vidkit.Entry(path))
    return process_time() - began


def psnr(frames, others):
    errors = [cv2.norm(a, b, cv2.NORM_L2SQR) / a.size for a, b in zip(frames, others, strict=True)]
    return 10 * np.log10(255**2 / np.mean(errors))


def all_keyframes(path, frames, fps, decibels, tuning):
    """The smallest such file that is as faithful as the pack, but for a step of CRF."""
    frames = [each[: len(each) // 2 * 2, : each.shape[1] // 2 * 2].copy() for each in frames]
    write = partial(write_video, path, fps=fps)
    if not path.exists():
        for crf in range(30, 0, -1):
            write(frames[::30], options=(options := {"g": "1", "crf": str(crf)} | tuning))
            if psnr(frames[::30], vidkit.open(path)[:].pixels) >= decibels:
                break
        write(frames, options=options)
    return path


def measure(path, folder, rounds):
    pack = vidkit.pack(path, folder / f"{path.name}.pack", progress=False)
    [entry] = find_sources(pack)
    packed = from_pack(entry, slice(None))
    with vidkit.open(path) as video:
        info, size = video.info, packed.shape[2:0:-1]
        frames = [cv2.resize(each.pixels, size, interpolation=cv2.INTER_AREA) for each in video]
    decibels, growth = psnr(frames, packed), pack.size_bytes / path.stat().st_size
    keyframes = [
        all_keyframes(folder / f"{path.name}.{name}.mp4", frames, info.fps, decibels, tuning)
        for name, tuning in TUNINGS.items()
    ]
    growths = ", ".join(f"{each.stat().st_size / path.stat().st_size:.2f}x" for each in keyframes)
    side = min(info.height, info.width)
    print(
        f"{info.name} {side}p: {decibels:.1f} dB at {growth:.2f}x the size "
        f"(all keyframes: {growths}), packed in {seconds_to_pack(path):.1f} s of CPU time"
    )
    ratios = []
    for pattern, indices in patterns(info.frame_count, info.fps).items():
        work = {"pack": partial(from_pack, entry, indices.tolist())}
        work |= {p: partial(with_torchcodec, p, indices.tolist(), 1) for p in (path, *keyframes)}
        ours, *peers = in_turns(work, rounds).values()
        ratios.append([each / ours for each in peers])
        print(f"  {pattern}: {ours * 1000:.1f} ms, " + ", ".join(f"{r:.2f}x" for r in ratios[-1]))
    return side, ratios, decibels >= LEAST_DB and (side != 256 or growth <= MOST_SIZE_AT_256)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=[SHARED / "real/videos" / n for n in FILES])
    parser.add_argument("--keep", type=Path, help="where to keep the packs for another run")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        found = [measure(Path(each), folder, arguments.rounds) for each in arguments.files]
    met = all(is_faithful for _, _, is_faithful in found)
    for side in sorted({side for side, _, _ in found}):
        mean = geometric_mean(r[0] for own, ratios, _ in found if own == side for r in ratios)
        print(f"{mean:.1f}x TorchCodec on {side}p originals")
        met &= mean >= TARGETS.get(side, 0)
    for column, name in enumerate(TUNINGS, start=1):
        mean = geometric_mean(r[column] for _, ratios, _ in found for r in ratios)
        print(f"{mean:.2f}x TorchCodec on all-keyframe files ({name})")
        met &= mean >= TARGET_FOR_KEYFRAMES
    return not met


if __name__ == "__main__":
    raise SystemExit(main())
