"""The search index: one model's rows from a whole output folder, in one file.

The file has the rows as float32 of length 1, then a line of int64 for each output, then a footer.
It is only a cache: the lines tell whether it still matches the outputs.
"""

import errno
import hashlib
import json
import mmap
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.lib import format as npy

from vidkit.files import BATCH_FOLDER, writing
from vidkit.host.components import Progress
from vidkit.host.results import open_npz
from vidkit.jobs.embed.hits import Ints, unit
from vidkit.jobs.embed.result import FORMAT_VERSION
from vidkit.jobs.embed.rows import Floats

#: In place of an output's number of rows.
GONE, DAMAGED, OTHER_MODEL = 0, -1, -2

_NAME, _VERSION = "search-index", 1
# The format's version, the model's digest, and the number of outputs.
_FOOTER = struct.Struct("<q32sq")
# A line is an output's size, inode, times of modification and change, and number of rows.
_LINE = 5
_MAPPED_BYTES, _COPIED_BYTES = 64 << 20, 4 << 20
# Linux keeps what is written in large pieces in huge pages, which are far quicker to map.
_WRITTEN_BYTES, _HUGE_PAGE_BYTES = 32 << 20, 2 << 20


class Space(NamedTuple):
    """What rows must share to be compared."""

    model: str
    revision: str | None
    width: int

    def digest(self) -> bytes:
        return hashlib.sha256(ascii(tuple(self)).encode()).digest()


def score_outputs(
    folder: Path, outputs: Sequence[str], space: Space, query: Floats, progress: Progress
) -> tuple[Floats, Ints]:
    """Return all rows' cosines with `query`, and each output's number of rows or why it has none.

    Args:
        folder: The output folder, which keeps the index.
        outputs: The paths of its `.npz` files.
        space: Outputs that do not share it are left out.
        query: A row of length 1.
        progress: Told how many outputs are in the index, while that is brought up to date.
    """
    stamps = np.fromiter(map(_stamp, outputs), (np.int64, _LINE - 1), len(outputs))

    def score(path: Path) -> tuple[Floats, Ints]:
        if found := _scores_if_current(path, stamps, space, query):
            return found
        path.parent.mkdir(exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            # Another search may have written it meanwhile.
            if found := _scores_if_current(path, stamps, space, query):
                return found
            _update(path, outputs, stamps, space, progress)
            if found := _scores_if_current(path, stamps, space, query):
                return found
        raise OSError(errno.EIO, "it does not read back")

    own = folder / BATCH_FOLDER / _NAME
    if own not in _unwritable:
        with suppress(OSError):
            return score(own)
        _unwritable.add(own)
    spare = Path(_temporary().name, hashlib.sha256(bytes(folder)).hexdigest())
    with writing(spare):
        return score(spare)


# Folders that are read-only or full. Their indexes last as long as this process.
_unwritable: set[Path] = set()


@cache
def _temporary() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="vidkit-search-")


def _stamp(output: str) -> tuple[int, int, int, int]:
    try:
        found = os.stat(output)  # noqa: PTH116 - a Path costs more than the look
    except OSError:
        return -1, 0, 0, 0
    return found.st_size, found.st_ino % 2**63, found.st_mtime_ns, found.st_ctime_ns


def _lines_of(file: IO[bytes], space: Space) -> Ints:
    """An index's lines; none if it is another model's, another version's, or damaged."""
    with suppress(OSError, ValueError):
        end = file.seek(-_FOOTER.size, os.SEEK_END)
        version, digest, count = _FOOTER.unpack(file.read())
        if (version, digest) == (_VERSION, space.digest()) and 0 <= count <= end:
            row_bytes = file.seek(end - 8 * _LINE * count)
            lines = np.frombuffer(file.read(8 * _LINE * count), np.int64).reshape(-1, _LINE)
            if row_bytes == 4 * space.width * lines[:, -1].clip(0).sum():
                return lines
    return np.empty((0, _LINE), np.int64)


def _scores_if_current(
    path: Path, stamps: Ints, space: Space, query: Floats
) -> tuple[Floats, Ints] | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        lines = _lines_of(file, space)
        if not np.array_equal(lines[:, :-1], stamps):
            return None
        scores = np.empty(lines[:, -1].clip(0).sum(), np.float32)
        step = max(1, _MAPPED_BYTES // query.nbytes)
        for start in range(0, len(scores), step):
            # A block is mapped only while it is used, so the rows never add up in memory.
            out = scores[start : start + step]
            skipped = (first := start * query.nbytes) % _HUGE_PAGE_BYTES
            size = skipped + len(out) * query.nbytes
            block = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, offset=first - skipped)
            rows = np.frombuffer(block, np.float32, offset=skipped).reshape(len(out), -1)
            np.matmul(rows, query, out=out)
    return scores, lines[:, -1]


def _update(
    path: Path, outputs: Sequence[str], stamps: Ints, space: Space, progress: Progress
) -> None:
    """Write the index again. Unchanged outputs are copied from the old one, which is quicker."""
    # One name, so that what a killed search leaves is replaced by the next.
    scratch = path.with_suffix(".partial")
    try:
        with scratch.open("wb", _WRITTEN_BYTES) as new, ExitStack() as stack:
            known: dict[bytes, tuple[int, int]] = {}
            if path.exists():
                old, position = stack.enter_context(path.open("rb")), 0
                for line in _lines_of(old, space):
                    known[line[:-1].tobytes()] = position, int(line[-1])
                    position += 4 * space.width * max(0, int(line[-1]))
            counts = []
            for done, (output, stamp) in enumerate(zip(outputs, stamps, strict=True), 1):
                position, count = known.get(stamp.tobytes(), (0, GONE))
                if count > 0:
                    old.seek(position)
                    new.writelines(_blocks(old.read, count, space.width))
                elif stamp[0] >= 0:
                    count = _append(new, Path(output), space)
                counts.append(count)
                progress(done, len(outputs))
            new.write(np.column_stack([stamps, counts]).tobytes())
            new.write(_FOOTER.pack(_VERSION, space.digest(), len(outputs)))
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _append(index: IO[bytes], output: Path, space: Space) -> int:
    """Add an output's rows, and return their number, or why none were added."""
    start, blocks = index.tell(), _unit_rows(output, space)
    while True:
        try:
            block = next(blocks, None)
        except Exception:  # A damaged file can fail in any way. A failed write must not pass.
            index.truncate(index.seek(start))
            return DAMAGED
        if block is None:
            return (index.tell() - start) // (4 * space.width) or OTHER_MODEL
        index.write(block.data)


def _unit_rows(output: Path, space: Space) -> Iterator[Floats]:
    """An output's rows in blocks; none if they are another model's."""
    with open_npz(output, "window_indices", FORMAT_VERSION) as saved:
        if saved is None:
            raise ValueError(output)
        about, archive = json.loads(str(saved["about"])), saved.zip  # type: ignore[attr-defined]
        with archive.open("rgb_data.npy") as file:
            npy.read_magic(file)
            (count, width), by_column, kind = npy.read_array_header_1_0(file)
            if by_column or kind != np.float32 or count != len(saved["seconds"]):
                raise ValueError(output)
            if (about["model"], about["revision"], width) != space:
                return
            for block in _blocks(file.read, count, width):
                if not np.isfinite(rows := np.frombuffer(block, kind).reshape(-1, width)).all():
                    raise ValueError(output)
                yield unit(rows)


def _blocks(read: Callable[[int], bytes], count: int, width: int) -> Iterator[bytes]:
    step = max(1, _COPIED_BYTES // (4 * width))
    for start in range(0, count, step):
        size = 4 * width * min(step, count - start)
        if len(block := read(size)) < size:
            raise EOFError
        yield block
