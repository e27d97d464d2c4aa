"""Open a file and read a clip's frames: vidkit beside TorchCodec's exact mode and decord.

python -m tests.benchmarks.reading [--threads 1 2] [--rounds 7] [FILE...]
"""

import argparse
from functools import partial
from statistics import geometric_mean

import numpy as np
from torchcodec.decoders import VideoDecoder

import vidkit
from tests.benchmarks.timing import in_turns
from tests.material import SHARED

FILES = ["R6llTwEh07w.mp4", "SOX5yA1l24A.mp4", "cockatoo_yuv420.mp4"]


def patterns(count, fps):
    return {
        "8 segments": np.arange(8) * (count // 8) + (count // 8 - 1) // 2,
        "16 frames at 4 fps": (np.arange(16) * fps / 4).astype(int),
        "32 frames at stride 2": (count - 64) // 2 + 2 * np.arange(32),
    }


def with_vidkit(path, indices, threads):
    with vidkit.open(path, vidkit.decoder("pyav", threads=threads)) as video:
        return video[indices].pixels


def with_torchcodec(path, indices, threads):
    decoder = VideoDecoder(
        path, seek_mode="exact", num_ffmpeg_threads=threads, dimension_order="NHWC"
    )
    return decoder.get_frames_at(indices).data.numpy()


def with_decord(path, indices, threads):
    import decord

    return decord.VideoReader(str(path), num_threads=threads).get_batch(indices).asnumpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=[SHARED / "real/videos" / n for n in FILES])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    readers = {"vidkit": with_vidkit, "TorchCodec": with_torchcodec, "decord": with_decord}
    for threads in arguments.threads:
        ratios = {"TorchCodec": [], "decord": []}
        for path in arguments.files:
            with vidkit.open(path) as video:
                info = video.info
            for pattern, indices in patterns(info.frame_count, info.fps).items():
                work = {n: partial(f, path, indices.tolist(), threads) for n, f in readers.items()}
                difference = np.abs(work["vidkit"]().astype(np.int16) - work["TorchCodec"]()).mean()
                assert difference < 2, f"the two read different frames ({difference:.1f})"
                seconds = in_turns(work, arguments.rounds)
                row = f"{info.name} {info.height}p, {pattern}: {seconds['vidkit'] * 1000:.0f} ms"
                for peer, found in ratios.items():
                    found.append(seconds[peer] / seconds["vidkit"])
                    row += f", {found[-1]:.2f}x {peer}"
                print(row)
        for peer, found in ratios.items():
            mean, least = geometric_mean(found), min(found)
            print(f"{threads} thread(s): {mean:.2f}x {peer} in geometric mean, least {least:.2f}x")


if __name__ == "__main__":
    main()
