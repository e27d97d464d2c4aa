"""One video's precomputed features, as a loader hands them over."""

import mmap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError

_HUGE_PAGE_BYTES = 2 << 20
_LOOKUP_BLOCK = 1 << 14


class Rows(Protocol):
    """A 2-D array, or anything that knows its shape and is read when NumPy asks for it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __array__(self) -> NDArray[Any]: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureRecord:
    """One video's precomputed features, as a `FeatureLoader` yields them.

    Give the rows as they are stored. vidkit converts and pads them only when they are asked for.

    Attributes:
        id: The record's name, such as a video's id.
        streams: Each stream's `(rows, width)` values, by a name such as `"rgb"`. A value may be
            anything with `shape` and `__array__`, so that it is read only when needed.
        max_len: The number of rows after padding or cutting.
        may_grow: Whether `max_len` is only a minimum, raised to match longer records beside it.
        subsample: Whether to cut a long record to evenly spaced rows, and not to its first ones.
        levels: For quantised uint8 streams, the float32 value of each of the 256 bytes.
        label_ids: Class numbers from 0; `None` if the record is unlabelled.
        label_names: The labels' names, if the file has them.
        num_classes: If given, labels come out as a multi-hot vector of this length, not as ids.
        extras: Other numbers about the record, by name. Each becomes an array of the result.
        alone: Whether the file is this one record and not a shard. The result's arrays then have
            no record axis.

    Raises:
        OptionError: A stream is not 2-D, or `max_len`, `levels` or a label is out of range.

    Example:
        >>> import numpy as np
        >>> record = vidkit.FeatureRecord(id="a", streams={"rgb": np.ones((2, 8))}, max_len=3)
        >>> record.data("rgb").shape, record.length("rgb"), record.mask("rgb")[:, 0].tolist()
        ((3, 8), 2, [1.0, 1.0, 0.0])
    """

    id: str
    streams: Mapping[str, Rows] = field(repr=False)
    max_len: int
    may_grow: bool = False
    subsample: bool = False
    levels: NDArray[np.float32] | None = field(default=None, repr=False)
    label_ids: tuple[int, ...] | None = None
    label_names: tuple[str, ...] = ()
    num_classes: int | None = None
    extras: Mapping[str, float] = field(default_factory=dict)
    alone: bool = False

    def __post_init__(self) -> None:
        shapes = {name: rows.shape for name, rows in self.streams.items()}
        if not shapes or any(len(shape) != 2 for shape in shapes.values()):
            raise OptionError(f"streams has the shapes {shapes}; each must be (rows, width).")
        if self.max_len < 1:
            raise OptionError(f"max_len={self.max_len} must be at least 1.")
        if self.levels is not None and self.levels.shape != (256,):
            raise OptionError(f"levels has the shape {self.levels.shape}; it needs 256 values.")
        for label in self.label_ids or ():
            if not 0 <= label < (self.num_classes or 2**63):
                raise OptionError(f"Label {label} is out of range; num_classes={self.num_classes}.")

    @property
    def layout(self) -> tuple[object, ...]:
        """What records must have in common to be stacked."""
        widths = tuple((name, rows.shape[1]) for name, rows in self.streams.items())
        return widths, None if self.may_grow else self.max_len, self.num_classes

    def grown(self, max_len: int) -> "FeatureRecord":
        """Return this record padded to at least `max_len` rows, if `may_grow` allows it."""
        return replace(self, max_len=max(max_len, self.max_len)) if self.may_grow else self

    def length(self, stream: str) -> int:
        """Return how many rows of `data(stream)` are real, and not padding."""
        return min(self.streams[stream].shape[0], self.max_len)

    def data(self, stream: str) -> NDArray[np.float32]:
        """Return the stream of that name as float32 `(max_len, width)`, padded with zeros."""
        rows = np.asarray(self.streams[stream])
        if self.subsample and len(rows) > self.max_len:
            rows = rows[np.linspace(0, len(rows) - 1, self.max_len).astype(np.intp)]
        padded, real = self._padded(stream)
        if self.levels is None:
            real[:] = rows[: len(real)]
        else:
            _look_up(self.levels, rows[: len(real)].ravel(), real.ravel())
        return padded

    def mask(self, stream: str) -> NDArray[np.float32]:
        """Return an array shaped like `data(stream)`, with 1 on real rows and 0 on padding."""
        padded, real = self._padded(stream)
        real.fill(1)
        return padded

    def _padded(self, stream: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        padded = _zeros(self.max_len, self.streams[stream].shape[1])
        return padded, padded[: self.length(stream)]


def _zeros(rows: int, width: int) -> NDArray[np.float32]:
    """`np.zeros`, but on huge pages: faults on small ones would take most of a load's time."""
    size = rows * width * 4
    if size < _HUGE_PAGE_BYTES or not hasattr(mmap, "MADV_HUGEPAGE"):
        return np.zeros((rows, width), np.float32)
    memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.float32).reshape(rows, width)


def _look_up(levels: NDArray[np.float32], codes: NDArray[Any], out: NDArray[np.float32]) -> None:
    # In blocks, as `take` widens its indices to 8 bytes. Its default mode would also buffer `out`.
    for start in range(0, len(codes), _LOOKUP_BLOCK):
        block = slice(start, start + _LOOKUP_BLOCK)
        levels.take(codes[block], out=out[block], mode="wrap")
