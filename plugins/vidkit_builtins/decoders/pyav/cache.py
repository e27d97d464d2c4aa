"""A bounded folder of saved indexes. Whatever goes wrong with it only costs time.

Each entry is one file that appears by a rename, so workers need no lock, a killed one leaves no
half entry, and a folder that is read-only or shared over a network can still be read.
"""

import hashlib
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import platformdirs

# Each of 16 subfolders holds its share, so that tidying up looks at few files.
_MOST_BYTES = 2**30
_SUFFIX = ".vidkit-index"


def place_for(key: object) -> Path | None:
    """The file for that key; `None` if the cache is turned off."""
    folder = os.environ.get("VIDKIT_CACHE")
    if folder is None:
        folder = platformdirs.user_cache_dir("vidkit", appauthor=False)
    if not folder:
        return None
    digest = hashlib.sha256(ascii(key).encode()).hexdigest()
    return Path(os.path.expanduser(folder), digest[0], digest + _SUFFIX)  # noqa: PTH111


def load(place: Path) -> bytes | None:
    try:
        stored = place.read_bytes()
    except OSError:
        return None
    if stored[:4] != _checksum(place, data := stored[4:]):
        return None
    with suppress(OSError):
        os.utime(place)  # Those used least recently go first.
    return data


def save(place: Path, data: bytes) -> None:
    room = _MOST_BYTES // 16 - len(data) - 4
    if room < 0:
        return
    with suppress(OSError):
        place.parent.mkdir(parents=True, exist_ok=True)
        _shrink(place.parent, room)
        # What a killed or failed write leaves has the suffix too, and goes in its turn.
        handle, partial = tempfile.mkstemp(_SUFFIX, "partial-", place.parent)
        with os.fdopen(handle, "wb") as file:
            file.write(_checksum(place, data) + data)
        Path(partial).replace(place)


def forget(place: Path) -> None:
    with suppress(OSError):
        place.unlink()


def _checksum(place: Path, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(place.name.encode())).to_bytes(4)


def _shrink(folder: Path, room: int) -> None:
    found = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            found.append((path.stat(), path))
    for status, path in sorted(found, key=lambda each: -each[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            forget(path)
