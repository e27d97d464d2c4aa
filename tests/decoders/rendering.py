"""Videos with HDR, deep values, pixels that are not square or a clean aperture."""

import struct
from fractions import Fraction

import av
import numpy as np

BARS = np.array(
    [
        (200, 60, 50), (60, 180, 70), (60, 70, 200), (210, 170, 140),
        (20, 20, 20), (128, 128, 128), (215, 215, 215), (190, 190, 70),
    ]
)  # fmt: skip
# From ITU-R BT.2087.
BT709_TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
LUMA = np.array([0.2627, 0.678, 0.0593])


def bar_colours(frame):
    pixels = np.asarray(frame)
    step = pixels.shape[1] // len(BARS)
    return pixels[len(pixels) // 2, step // 2 :: step].astype(int)


def extent(frame):
    """The width and height of what is bright."""
    rows, columns = np.nonzero(np.asarray(frame)[..., 0] > 128)
    return np.ptp(columns) + 1, np.ptp(rows) + 1


def write_anamorphic(path, aspect, turn=0):
    """64x48 frames, in which players show a white square of 24 pixels."""
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[8 : 8 + round(24 * min(aspect, 1)), 8 : 8 + round(24 / max(aspect, 1))] = 255
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=30, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(str(aspect))
        stream.set_display_rotation(turn)
        for _ in range(3):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return path


def write_planes(path, values, pixel_format, **tags):
    """Lossless video of uint16 `(frames, H, W, planes)`."""
    _, height, width, _ = values.shape
    with av.open(path, "w") as file:
        stream = file.add_stream("ffv1", rate=30, width=width, height=height, pix_fmt=pixel_format)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for picture in values:
            frame = av.VideoFrame(width, height, pixel_format)
            for place, plane in enumerate(frame.planes):
                np.frombuffer(plane, np.uint16).reshape(height, -1)[:, :width] = picture[..., place]
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def write_hdr(path, transfer, light):
    """Bars of linear BT.709 `light`, in which 1 is 203 nits, encoded by BT.2100's formulas."""
    nits = 203 * light @ np.transpose(BT709_TO_BT2020)
    if transfer == "pq":
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * (nits @ LUMA / 1000)[:, None] ** (-0.2 / 1.2)
        high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)
    luma = signal @ LUMA
    blue, red = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
    codes = np.stack([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red], axis=-1).round()
    values = np.broadcast_to(codes.repeat(32, axis=0), (3, 32, 32 * len(light), 3))
    tags = {"color_trc": 16 if transfer == "pq" else 18, "color_primaries": 9, "colorspace": 9}
    return write_planes(path, values, "yuv444p10le", color_range=1, **tags)


def write_with_aperture(path, turn=0, mirror=False):
    """64x48 frames that are white in their clean aperture: 40x24 pixels at (8, 16)."""
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[16:40, 8:48] = 255
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=30, width=64, height=48)
        stream.set_display_rotation(turn, hflip=mirror)
        for _ in range(2):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return add_aperture(path, 40, 24, -4, 4)


def add_aperture(path, width, height, right, lower):
    """Give an H.264 MOV a clean aperture, whose centre is that far from the frame's."""
    data = bytearray(path.read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, 2 * right, 2, lower, 1)
    at = data.index(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(name, at)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + len(box)).to_bytes(4)
    at = data.index(b"avcC", at) - 4
    path.write_bytes(data[:at] + box + data[at:])
    return path
