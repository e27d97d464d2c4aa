"""Videos with sound, and that sound as plain decoding from the start gives it."""

from fractions import Fraction

import av
import numpy as np

from tests.decoders.awkward import open_input

FPS = 5


def tune(seconds, rate, channels=2):
    """A different sweep in each channel, with bursts that make codecs switch block sizes."""
    time = np.arange(round(seconds * rate)) / rate
    bursts = np.random.default_rng(0).normal(0, 0.1, len(time)) * (time % 0.7 < 0.02)
    sweeps = [np.sin(2 * np.pi * (200 + 130 * n + 9 * time) * time) for n in range(channels)]
    return (0.3 * np.array(sweeps) + bursts).astype(np.float32)


def write(path, codec, samples, rate, *, video_at=0, sound_at=0, lose=(0, 0), options=None, **mux):
    """`lose` is a stretch in seconds whose sound packets are left out."""
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(samples)]
    video_codec = {".webm": "libvpx", ".mpg": "mpeg2video", ".wmv": "wmv2"}.get(path.suffix)
    with av.open(path, "w", options=mux) as file:
        video = file.add_stream(video_codec or "libx264", rate=FPS, width=32, height=32)
        video.codec_context.gop_size = 2 * FPS
        sound = file.add_stream(codec, rate=rate, layout=layout, options=options or {})
        sound.codec_context.bit_rate = 64_000 * len(samples)
        packets = []
        for index in range(round(samples.shape[1] / rate * FPS)):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), index % 256, np.uint8))
            picture.pts, picture.time_base = index + round(video_at * FPS), Fraction(1, FPS)
            packets += video.encode(picture)
        for at in range(0, samples.shape[1], 1000):
            part = samples[:, at : at + 1000].T.reshape(1, -1).copy()
            frame = av.AudioFrame.from_ndarray(part, "flt", layout)
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = at + round(sound_at * rate)
            packets += [p for p in sound.encode(frame) if not lose[0] <= p.pts / rate < lose[1]]
        packets += video.encode() + sound.encode()
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def from_the_start(path):
    """All samples end to end, moved by how much later than the first picture they start."""
    with open_input(path) as file:
        first_picture = next(file.decode(file.streams.best("video"))).time
    with open_input(path) as file:
        frames = list(file.decode(file.streams.best("audio") or file.streams.audio[0]))
    late = round((frames[0].time - first_picture) * frames[0].sample_rate)
    to_float, channels = av.AudioResampler("flt"), frames[0].layout.nb_channels
    parts = [each.to_ndarray() for frame in frames for each in to_float.resample(frame)]
    samples = np.hstack(parts).reshape(-1, channels).T
    return np.pad(samples, ((0, 0), (max(late, 0), 0)))[:, max(-late, 0) :]
