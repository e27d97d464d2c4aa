"""H.264 written bit by bit, for what x264 never writes: fields, and memory resets."""

import re

import numpy as np

from vidkit.testing import paint_number

HEIGHT, WIDTH = 32, 32


def golomb(*values):
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def unit(head, bits):
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    body = int(bits, 2).to_bytes(len(bits) // 8)
    return b"\0\0\0\1" + bytes([head]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", body)


def settings():
    """Main profile, 4-bit frame numbers, 8-bit order counts, fields allowed."""
    sequence = f"{77:08b}{0:08b}{30:08b}" + golomb(0, 0, 0, 4, 2) + "0" + golomb(1, 0) + "00100"
    picture = golomb(0, 0) + "00" + golomb(0, 0, 0) + "000" + golomb(0, 0, 0) + "000"
    return unit(0x67, sequence) + unit(0x68, picture)


def picture(shown, number, order, *, parity=None, is_idr=False, resets=False):
    """A reference I-picture of raw samples, which shows the number `shown`."""
    luma = paint_number(shown, HEIGHT, WIDTH)[..., 1]
    bits = golomb(0, 7, 0) + f"{number % 16:04b}" + ("0" if parity is None else f"1{parity}")
    bits += golomb(shown % 2) * is_idr + f"{order % 256:08b}"
    bits += ("00" if is_idr else "1" + golomb(5, 0) if resets else "0") + golomb(0)
    rows = luma if parity is None else luma[parity::2]
    for block in rows.reshape(-1, 16, WIDTH // 16, 16).swapaxes(1, 2).reshape(-1, 256):
        bits += golomb(25)
        samples = np.concatenate([block, np.full(128, 128, np.uint8)])
        bits += "0" * (-len(bits) % 8) + "".join(f"{sample:08b}" for sample in samples)
    return unit(0x65 if is_idr else 0x61, bits)


def field_coded(path, count=60, group=10):
    data = b""
    for shown in range(count):
        number = shown % group
        data += settings() * (number == 0)
        data += picture(shown, number, 2 * number, parity=0, is_idr=number == 0)
        data += picture(shown, number, 2 * number + 1, parity=1)
    path.write_bytes(data)
    return path


def with_a_reset(path, *, is_announced):
    """After picture 5 the counts start anew, as they also do after a lost keyframe."""
    data = settings()
    for shown in range(12):
        number = shown if shown <= 5 else shown - 5
        resets = is_announced and shown == 5
        data += picture(shown, number, 2 * number, is_idr=shown == 0, resets=resets)
    path.write_bytes(data + settings() + picture(12, 0, 0, is_idr=True))
    return path
