"""TFRecord framing: a length, its checksum, that many bytes, and their checksum."""

import struct
from pathlib import Path
from typing import BinaryIO

from vidkit.errors import SourceError

_HEADER = struct.Struct("<8sI")
_CHECKSUM_BYTES = 4
# A five-minute video takes 0.35 MB.
_MOST_RECORD_BYTES = 64 << 20


def is_tfrecord(path: Path) -> bool:
    """Whether the file starts with a TFRecord's header or, were that spoilt, is named as one."""
    with path.open("rb") as file:
        header = file.read(_HEADER.size)
    # The high half of any length is zero, which spares a pickle the checksum.
    if len(header) == _HEADER.size and not any(header[4:8]):
        length, checksum = _HEADER.unpack(header)
        if checksum == _checksum(length):
            return True
    return path.suffix.lower().startswith(".tfrecord")


def read_record(file: BinaryIO, where: str) -> bytes | None:
    """The next record's content; `None` at the end of the file."""
    header = file.read(_HEADER.size)
    if not header:
        return None
    if len(header) < _HEADER.size:
        raise SourceError(f"{where} is cut off in its length. Fetch the file again.")
    length, checksum = _HEADER.unpack(header)
    if checksum != _checksum(length):
        raise SourceError(
            f"{where} is damaged or not a TFRecord: its length fails the checksum. "
            "If the file is compressed, unpack it first."
        )
    size = int.from_bytes(length, "little")
    if size > _MOST_RECORD_BYTES:
        raise SourceError(f"{where} claims {size:,} bytes; a record has at most 64 MiB.")
    content, footer = file.read(size), file.read(_CHECKSUM_BYTES)
    if len(footer) < _CHECKSUM_BYTES:
        raise SourceError(
            f"{where} is cut off after {len(content):,} of {size:,} bytes. Fetch the file again."
        )
    if int.from_bytes(footer, "little") != _checksum(content):
        raise SourceError(f"{where} is damaged: it fails its checksum. Fetch the file again.")
    return content


def _checksum(content: bytes) -> int:
    import google_crc32c

    crc: int = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
