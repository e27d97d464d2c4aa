"""Reading TFRecord files of `SequenceExample` messages, without TensorFlow.

A record is a length, its checksum, that many bytes, and their checksum.
"""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vidkit.errors import SourceError
from vidkit_builtins.features.fields import RecordFields

_HEADER = struct.Struct("<8sI")
_CHECKSUM_BYTES = 4
# A five-minute video takes 0.35 MB.
_MOST_RECORD_BYTES = 64 << 20

# Each message's fields, numbered from 1, with `*` on those that repeat. On the wire, a map is
# a repeated message of key and value.
_MESSAGES = {
    "SequenceExample": {"context": "Features", "feature_lists": "FeatureLists"},
    "Features": {"entries": "*FeatureEntry"},
    "FeatureEntry": {"key": "bytes", "value": "Feature"},
    "FeatureLists": {"entries": "*FeatureListEntry"},
    "FeatureListEntry": {"key": "bytes", "value": "FeatureList"},
    "FeatureList": {"features": "*Feature"},
    "Feature": {"bytes_list": "BytesList", "float_list": "FloatList", "int64_list": "Int64List"},
    "BytesList": {"values": "*bytes"},
    "FloatList": {"values": "*float"},
    "Int64List": {"values": "*int64"},
}


def is_tfrecord(path: Path) -> bool:
    """Return whether the file starts with a valid TFRecord header, or is named as a TFRecord."""
    with path.open("rb") as file:
        header = file.read(_HEADER.size)
    # The high half of any length is zero, which spares a pickle the checksum.
    if len(header) == _HEADER.size and not any(header[4:8]):
        length, checksum = _HEADER.unpack(header)
        if checksum == _checksum(length):
            return True
    return path.suffix.lower().startswith(".tfrecord")


def _read_record(file: BinaryIO, where: str) -> bytes | None:
    """Return the next record's content, or `None` at the end of the file."""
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


# SequenceExample messages
# ------------------------


@dataclass(frozen=True)
class RowsOnDisk:
    """One sequence of one record, read from the file whenever it is used as an array."""

    path: Path
    position: int
    offset: int
    fingerprint: int
    sequence: str
    shape: tuple[int, ...]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        where = RecordFields({}, self.path, self.position)
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                content = _read_record(file, f"{where.where},")
        except OSError as error:
            raise SourceError(f"{self.path} can no longer be read: {error.strerror}.") from error
        if content is None or crc32(content) != self.fingerprint:
            raise SourceError(f"{self.path.name} has changed since it was loaded. Load it again.")
        widths = {self.sequence: self.shape[1]}
        return _sequences(_parse(content, where), widths, where)[self.sequence]


def sequence_examples(
    path: Path, widths: Mapping[str, int]
) -> Iterator[tuple[RecordFields, dict[str, RowsOnDisk]]]:
    """Yield each record's fields, and its byte sequences as `RowsOnDisk`.

    `widths` names the sequences to read, each with the width to assume if it has no rows.
    """
    path = path.absolute()
    with path.open("rb") as file:
        for position in count():
            where, offset = RecordFields({}, path, position), file.tell()
            content = _read_record(file, f"{where.where},")
            if content is None:
                return
            example = _parse(content, where)
            context, sequences = _context(example), _sequences(example, widths, where)
            if "mean_rgb" in context and not sequences:
                raise where.error("rgb", "is missing: this file is video-level, not frame-level")
            fingerprint = crc32(content)
            on_disk = {
                name: RowsOnDisk(path, position, offset, fingerprint, name, rows.shape)
                for name, rows in sequences.items()
            }
            yield RecordFields(context | sequences, path, position), on_disk


def _parse(content: bytes, where: RecordFields) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return _message_class().FromString(content)
    except DecodeError as error:
        raise SourceError(f"{where.where}, is not a SequenceExample.") from error


def _context(example: Any) -> dict[str, Any]:
    context = {}
    for entry in example.context.entries:
        feature = entry.value
        texts = list(feature.bytes_list.values)
        values = texts or [*feature.int64_list.values, *feature.float_list.values]
        context[entry.key.decode(errors="replace")] = texts[0] if len(texts) == 1 else values
    return context


def _sequences(
    example: Any, widths: Mapping[str, int], where: RecordFields
) -> dict[str, NDArray[Any]]:
    stored = {entry.key: entry.value for entry in example.feature_lists.entries}
    sequences = {}
    for name, usual_width in widths.items():
        if name.encode() not in stored:
            continue
        steps = [step.bytes_list.values for step in stored[name.encode()].features]
        rows = [values[0] for values in steps if len(values) == 1]
        lengths = set(map(len, rows))
        if len(rows) < len(steps) or len(lengths) > 1:
            raise where.error(name, "must have one byte string a frame, all of one length")
        shape = (len(rows), lengths.pop() if rows else usual_width)
        sequences[name] = np.frombuffer(b"".join(rows), np.uint8).reshape(shape)
    return sequences


@cache
def _message_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    scalars = {"bytes": field.TYPE_BYTES, "float": field.TYPE_FLOAT, "int64": field.TYPE_INT64}
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, members in _MESSAGES.items():
        message = schema.message_type.add(name=name)
        for number, (member, declared) in enumerate(members.items(), 1):
            kind = declared.lstrip("*")
            message.field.add(
                name=member,
                number=number,
                label=field.LABEL_OPTIONAL if kind == declared else field.LABEL_REPEATED,
                type=scalars.get(kind, field.TYPE_MESSAGE),
                type_name=None if kind in scalars else f".{kind}",
            )
    # A pool of our own, so that TensorFlow may be imported as well.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("SequenceExample"))
