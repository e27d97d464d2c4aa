"""The on-disk cache of indexes, stored as JSON and arrays, never as pickles.

Whatever goes wrong with the cache only costs time. Each index is one file that appears by a rename,
so workers need no lock, a killed worker leaves no partial index, and a folder that is read-only or
on a network can still be read.
"""

import hashlib
import io
import json
import os
import platform
import tempfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import av
import numpy as np
import platformdirs
from numpy.typing import NDArray

import vidkit
from vidkit_builtins.decoders.pyav.container import SourceFile
from vidkit_builtins.decoders.pyav.convert import Geometry
from vidkit_builtins.decoders.pyav.index import FrameIndex
from vidkit_builtins.decoders.pyav.packets import Packets, ParameterSetLog
from vidkit_builtins.decoders.pyav.session import CodecParameters

#: Raise it with any change to what opening finds, or to how that is stored.
_FORMAT_VERSION = 5

# Each of 16 subfolders holds a sixteenth, so that evicting looks at few files.
_MOST_BYTES = 2**30
_SUFFIX = ".vidkit-index"


@dataclass(frozen=True)
class IndexedVideo:
    """All that opening a file finds out, which is what the cache stores."""

    info: vidkit.VideoInfo
    index: FrameIndex
    geometry: Geometry = field(metadata={"stored_as": "layout"})
    parameters: CodecParameters | None = field(metadata={"stored_as": "recipe"})


# The names of these classes and of their fields are part of the stored format.
_PARTS = {
    "Findings": IndexedVideo,
    "VideoInfo": vidkit.VideoInfo,
    "Index": FrameIndex,
    "Packets": Packets,
    "Layout": Geometry,
    "Recipe": CodecParameters,
    "Settings": ParameterSetLog,
}
_PART_NAMES = {part: name for name, part in _PARTS.items()}
_FIELDS = {name: [each for each in fields(part) if each.init] for name, part in _PARTS.items()}
_SCHEMA = {
    name: [each.metadata.get("stored_as", each.name) for each in members]
    for name, members in _FIELDS.items()
}


def path_for(file: SourceFile, details: object) -> Path | None:
    """Return the cache file for this version of the source, or `None` if it can have none.

    `details` is anything else that the index depends on.
    """
    if (version := file.version()) is None:
        return None
    # Checksums of pixels hold only for one FFmpeg on one kind of processor.
    maker = _FORMAT_VERSION, _SCHEMA, av.library_versions, platform.machine()
    return _path_for((maker, file.entry.address, file.name, version, details))


def save(path: Path, indexed: IndexedVideo) -> None:
    arrays: dict[str, Any] = {}
    outline = json.dumps(_outline(indexed, arrays)).encode()
    np.savez(packed := io.BytesIO(), outline=np.frombuffer(outline, np.uint8), **arrays)
    _write_file(path, packed.getvalue())


def load(path: Path) -> IndexedVideo | None:
    """Return the saved index, or `None` if it is missing or damaged."""
    if (data := _read_file(path)) is None:
        return None
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        indexed: IndexedVideo = _rebuilt(json.loads(arrays["outline"].tobytes()), arrays)
    return indexed


def _outline(value: Any, arrays: dict[str, Any]) -> Any:
    """Return `value` in a form for JSON, with its arrays moved to `arrays`.

    Integer arrays are stored as differences, which fit a narrow type.
    """
    if isinstance(value, np.ndarray):
        name, is_steps = str(len(arrays)), value.dtype == np.int64 and len(value) > 1
        arrays[name] = _narrowed(np.diff(value)) if is_steps else value
        return {"array": name, "first": int(value[0]) if is_steps else None}
    if part := _PART_NAMES.get(type(value)):
        return {
            "part": part,
            "fields": [_outline(getattr(value, each.name), arrays) for each in _FIELDS[part]],
        }
    if isinstance(value, dict):
        return {"items": list(value.items())}
    return {"list": value} if isinstance(value, list) else value


def _rebuilt(value: Any, arrays: Any) -> Any:
    """Reverse `_outline`."""
    match value:
        case {"array": name, "first": None}:
            return arrays[name]
        case {"array": name, "first": first}:
            return np.concatenate([[first], arrays[name]], dtype=np.int64).cumsum()
        case {"part": part, "fields": values}:
            named = zip((each.name for each in _FIELDS[part]), values, strict=True)
            return _PARTS[part](**{name: _rebuilt(each, arrays) for name, each in named})
        case {"items": items}:
            return dict(items)
        case {"list": items}:
            return items
        case list():
            return tuple(_rebuilt(each, arrays) for each in value)
    return value


def _narrowed(steps: NDArray[np.int64]) -> NDArray[np.signedinteger]:
    reach = max(int(steps.max()), -int(steps.min()))
    return steps.astype(np.min_scalar_type(max(-reach - 1, -(2**63))))


# The cache folder
# ----------------


def _path_for(key: object) -> Path | None:
    """Return the cache file for a key, or `None` if the cache is turned off."""
    folder = os.environ.get("VIDKIT_CACHE")
    if folder is None:
        folder = platformdirs.user_cache_dir("vidkit", appauthor=False)
    if not folder:
        return None
    digest = hashlib.sha256(ascii(key).encode()).hexdigest()
    return Path(os.path.expanduser(folder), digest[0], digest + _SUFFIX)  # noqa: PTH111


def _read_file(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    if stored[:4] != _checksum(path, data := stored[4:]):
        return None
    with suppress(OSError):
        os.utime(path)  # Marks it as recently used, for `_shrink`.
    return data


def _write_file(path: Path, data: bytes) -> None:
    room = _MOST_BYTES // 16 - len(data) - 4
    if room < 0:
        return
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        _shrink(path.parent, room)
        # The partial file has the suffix too, so `_shrink` deletes it if the write is killed.
        handle, partial = tempfile.mkstemp(_SUFFIX, "partial-", path.parent)
        with os.fdopen(handle, "wb") as file:
            file.write(_checksum(path, data) + data)
        Path(partial).replace(path)


def forget(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _checksum(path: Path, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(path.name.encode())).to_bytes(4)


def _shrink(folder: Path, room: int) -> None:
    """Delete the least recently used files until the rest take at most `room` bytes."""
    found = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            found.append((path.stat(), path))
    for status, path in sorted(found, key=lambda each: -each[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            forget(path)
