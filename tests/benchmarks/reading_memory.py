"""The memory that opening takes: for an hour-long MP4, and after 2,000 opens.

python -m tests.benchmarks.reading_memory
"""

import tempfile
from pathlib import Path
from time import perf_counter

import psutil

import vidkit
from tests.decoders.awkward import remux
from vidkit.testing import numbered_video, read_number

REPEATS, FRAMES = 1200, 90


def repeated(packets):
    span = FRAMES * packets[0].duration
    originals = [(bytes(each), each.pts, each.dts, each.is_keyframe) for each in packets]
    for repeat in range(REPEATS):
        for data, pts, dts, is_keyframe in originals:
            packet = type(packets[0])(data)
            packet.pts, packet.dts = pts + repeat * span, dts + repeat * span
            packet.is_keyframe, packet.time_base = is_keyframe, packets[0].time_base
            yield packet


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def main():
    with tempfile.TemporaryDirectory() as folder:
        part = numbered_video(Path(folder, "part.mp4"), FRAMES, height=360, width=640)
        hour = remux(part, Path(folder, "hour.mp4"), repeated)
        before, start = megabytes(), perf_counter()
        with vidkit.open(hour) as video:
            frames = video[:: len(video) // 16 + 1]
            assert [read_number(frame) for frame in frames] == list(frames.indices % FRAMES)
            print(
                f"{len(frames)} of {len(video):,} frames from {hour.stat().st_size / 1e6:.0f} MB: "
                f"{perf_counter() - start:.1f} s, {megabytes() - before:+.0f} MB, "
                f"of which {frames.pixels.nbytes / 1e6:.0f} MB are the frames"
            )

        small = numbered_video(Path(folder, "small.mp4"), 30)
        for count in range(2100):
            if count == 100:
                before, descriptors = megabytes(), psutil.Process().num_fds()
            with vidkit.open(small) as video:
                video[7]
        leaked = psutil.Process().num_fds() - descriptors
        print(f"2,000 opens: {megabytes() - before:+.1f} MB, {leaked:+d} descriptors")


if __name__ == "__main__":
    main()
