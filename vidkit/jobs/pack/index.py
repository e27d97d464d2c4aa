"""The index at the end of a part: what the source was, and where each stored block lies."""

import json
import struct
import zlib
from dataclasses import dataclass, fields
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.host.info import VideoInfo

FORMAT_VERSION = 1
SAMPLE = np.dtype("<i2")
FULL_SCALE = 32768

_MAGIC = b"vidkit-part"
#: The index's length, its CRC-32, the format's version and the magic.
_TRAILER = struct.Struct(f"<IIB{len(_MAGIC)}s")
_BOX = struct.Struct(">I4sQ")
_ARRAYS = ("stored", "lost", "ends", "checksums")
BOX_HEADER_BYTES = _BOX.size

Numbers = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True, eq=False)
class Index:
    """A part is a row of blocks: the MP4's head, the pictures, its tables, seconds of sound."""

    #: The source's, but for the size of its frames.
    info: VideoInfo
    #: The source's frames that the part stands for.
    frames: range
    #: The source's number for each picture.
    stored: Numbers
    #: Frames that were to be stored, but did not decode.
    lost: Numbers
    #: Where each block ends, and its CRC-32.
    ends: Numbers
    checksums: Numbers
    #: FFmpeg's decoder, the pictures from one keyframe to the next, and what else it needs.
    codec: str
    group: int
    extradata: bytes
    #: `sample_rate`, `channels`, `first_sample` and `samples`; or why there is no sound.
    sound: dict[str, int] | str

    def append_to(self, file: IO[bytes]) -> int:
        """Write the index as an MP4 box that players skip, and return its checksum."""
        source = {each.name: getattr(self.info, each.name) for each in fields(VideoInfo)}
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        # As bits, so that times come back exactly.
        arrays["seconds"] = np.ascontiguousarray(source.pop("seconds"), np.float64).view(np.int64)
        if (keyframes := source.pop("keyframes")) is not None:
            arrays["keyframes"] = keyframes
        head = {
            "source": source,
            "frames": [self.frames.start, self.frames.stop],
            "codec": self.codec,
            "group": self.group,
            "extradata": self.extradata.hex(),
            "sound": self.sound,
            "arrays": {name: len(each) for name, each in arrays.items()},
        }
        steps = [np.diff(each, prepend=0).astype("<i8").tobytes() for each in arrays.values()]
        body = zlib.compress(b"".join([json.dumps(head, default=_plain).encode(), b"\n", *steps]))
        checksum = zlib.crc32(body)
        file.write(free_box_header(len(body) + _TRAILER.size) + body)
        file.write(_TRAILER.pack(len(body), checksum, FORMAT_VERSION, _MAGIC))
        return checksum

    @classmethod
    def read(cls, file: IO[bytes], name: str, checksum: int) -> Self:
        """The index of the part that has that checksum in the pack's table."""
        end = file.seek(0, 2) - _TRAILER.size
        file.seek(max(end, 0))
        trailer = file.read(_TRAILER.size)
        if end < 0 or not trailer.endswith(_MAGIC):
            raise damaged(name, "it is cut off, or its end is altered")
        length, own_checksum, version, _ = _TRAILER.unpack(trailer)
        check_version(name, version)
        start = file.seek(max(end - length - _BOX.size, 0))
        box, body = file.read(_BOX.size), file.read(min(length, end))
        if zlib.crc32(body) != own_checksum or box != free_box_header(length + _TRAILER.size):
            raise damaged(name, "its index is altered")
        if own_checksum != checksum:
            raise damaged(name, "it is not the part that the pack's table lists")
        index = cls._parsed(zlib.decompress(body))
        if index.ends[-1] != start:
            raise damaged(name, "its length has changed")
        return index

    @classmethod
    def _parsed(cls, body: bytes) -> Self:
        start = body.index(b"\n") + 1
        head, arrays = json.loads(body[:start]), {}
        for name, length in head["arrays"].items():
            arrays[name] = np.frombuffer(body, "<i8", length, start).cumsum()
            start += 8 * length
        info = VideoInfo(
            seconds=arrays.pop("seconds").view(np.float64),
            keyframes=arrays.pop("keyframes", None),
            **{name: _frozen(value) for name, value in head["source"].items()},
        )
        return cls(
            info=info,
            frames=range(*head["frames"]),
            codec=head["codec"],
            group=head["group"],
            extradata=bytes.fromhex(head["extradata"]),
            sound=head["sound"],
            **arrays,
        )


def free_box_header(content_bytes: int) -> bytes:
    return _BOX.pack(1, b"free", _BOX.size + content_bytes)


def check_version(name: str, version: int) -> None:
    if version != FORMAT_VERSION:
        raise SourceError(
            f"{name} has format version {version}; this vidkit reads up to {FORMAT_VERSION}. "
            "Upgrade vidkit."
        )


def damaged(name: str, cause: str) -> SourceError:
    # No DamagedFrameError, for which a neighbouring frame would stand in.
    return SourceError(
        f"The pack's part {name} is damaged: {cause}. Copy it again, or delete it and run "
        "vidkit pack again."
    )


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
