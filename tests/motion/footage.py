"""Small recordings for tests of the review, and ways to read what it writes."""

import csv
from fractions import Fraction

import av
import numpy as np

from tests.decoders.rendering import add_aperture
from vidkit.testing import write_video

FPS = 10


def record(path, visits=(), seconds=4, first=0, **encoding):
    """A box crosses during each `(start, end)`. The file begins `first` seconds into that time."""
    frames = np.full((seconds * FPS, 72, 128, 3), 90, np.uint8)
    frames[:, ::8] = 120
    for frame, time in zip(frames, first + np.arange(len(frames)) / FPS, strict=True):
        for start, end in visits:
            if start <= time < end:
                left = int(110 * (time - start) / (end - start))
                frame[24:50, left : left + 16] = (230, 20, 20)
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, frames, fps=FPS, **encoding)


def record_anamorphic(path):
    """Players show the 96x48 pixels at (24, 16), twice as wide. A box crosses from 1 to 3 s."""
    options = {"x264-params": "sar=2/1"}
    return add_aperture(record(path, [(1, 3)], options=options), 96, 48, 8, 4)


def with_beep(video, path, beep_seconds, codec="aac", rate=8000):
    """The same frames, with sound that is silent but for 0.2 s from that time."""
    with av.open(video) as given, av.open(path, "w") as made:
        picture = made.add_stream_from_template(given.streams.video[0])
        sound = made.add_stream(codec, rate, layout="mono")
        times = np.arange(round(given.duration / av.time_base * rate)) / rate
        is_on = (times >= beep_seconds) & (times < beep_seconds + 0.2)
        samples = (0.5 * is_on * np.sin(2 * np.pi * 880 * times)).astype(np.float32)
        for packet in given.demux(video=0):
            if packet.size:
                packet.stream = picture
                made.mux(packet)
        for at in range(0, len(samples), 800):
            frame = av.AudioFrame.from_ndarray(samples[None, at : at + 800], "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = rate, at, Fraction(1, rate)
            made.mux(sound.encode(frame))
        made.mux(sound.encode())
    return path


def beeps(path):
    """When each beep in a clip begins, after checking that browsers can play its sound."""
    with av.open(path) as movie:
        assert movie.streams.audio[0].codec_context.name == "aac"
        frames = list(movie.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    loud = frames[0].time + np.flatnonzero(np.abs(samples) > 0.2) / frames[0].sample_rate
    return loud[np.diff(loud, prepend=-1) > 0.1].tolist()


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
