"""Ten seconds of sound from a ten-hour MP4, beside TorchCodec's AudioDecoder.

    python -m tests.benchmarks.sound [FILE]

FILE is made if it does not exist, and kept.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import av
from torchcodec.decoders import AudioDecoder

import vidkit
from tests.benchmarks.timing import in_turns
from tests.decoders.sounding import tune, write

RATE, PART_SECONDS, HOURS = 48_000, 64, 10


def make(path):
    part = write(path.with_stem("part"), "aac", tune(PART_SECONDS, RATE, 1), RATE)
    with av.open(part) as source, av.open(path, "w") as whole:
        streams = [whole.add_stream_from_template(each) for each in source.streams]
        # The encoder's delay, before 0, would overlap the part before.
        packets = [p for p in source.demux() if p.size and (p.stream.type == "video" or p.pts >= 0)]
        steps = [int(PART_SECONDS / packet.time_base) for packet in packets]
        for packet in packets:
            packet.stream = streams[packet.stream.index]
        for _ in range(HOURS * 3600 // PART_SECONDS + 1):
            for packet, step in zip(packets, steps, strict=True):
                whole.mux(packet)
                packet.pts, packet.dts = packet.pts + step, packet.dts + step


def main(path):
    if not path.exists():
        make(path)
    video = vidkit.open(path)
    peer = AudioDecoder(path, sample_rate=16_000)
    for start in (0, 30, 3600, 35_000):
        contenders = {
            "vidkit": partial(video.sound, start, start + 10, 16_000),
            "TorchCodec": partial(peer.get_samples_played_in_range, start, start + 10),
        }
        times = in_turns(contenders, rounds=3)
        print(
            f"at {start} s:",
            ", ".join(f"{k} {1000 * v:.0f} ms" for k, v in times.items()),
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1] if sys.argv[1:] else f"{folder}/long.mp4"))
