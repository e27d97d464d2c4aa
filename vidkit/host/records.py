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
    """Rows as they are stored. They are converted and padded only when asked for."""

    id: str
    #: Each stream's `(rows, width)` values, by a name such as `"rgb"`.
    streams: Mapping[str, Rows] = field(repr=False)
    #: The number of rows after padding.
    max_len: int
    #: Whether `max_len` is only the least, so that among longer records it is padded as they are.
    may_grow: bool = False
    #: Of more than `max_len` rows, keep evenly spaced ones in place of the first.
    subsample: bool = False
    #: For quantised uint8 streams, the value that each of the 256 bytes stands for.
    levels: NDArray[np.float32] | None = field(default=None, repr=False)
    #: `None` where the record is unlabelled.
    label_ids: tuple[int, ...] | None = None
    #: The labels' names, where the file has them.
    label_names: tuple[str, ...] = ()
    #: If given, the labels come out multi-hot with this many entries; else as their ids.
    num_classes: int | None = None
    #: Further numbers about the record, by name.
    extras: Mapping[str, float] = field(default_factory=dict)
    #: Whether the file is this one record and not a shard. Its arrays then have no record axis.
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
        """This record padded to `max_len`, if it may grow."""
        return replace(self, max_len=max(max_len, self.max_len)) if self.may_grow else self

    def length(self, stream: str) -> int:
        """The number of real rows in `data`."""
        return min(self.streams[stream].shape[0], self.max_len)

    def data(self, stream: str) -> NDArray[np.float32]:
        """Float32 `(max_len, width)`, padded with zeros."""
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
        """Shaped like `data`: 1 on real rows and 0 on padding."""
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
