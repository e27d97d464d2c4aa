"""Rows of features, which move from memory to a temporary file once they are many."""

import mmap
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from vidkit.errors import PluginError, SourceError
from vidkit.files import writing

MOST_BYTES_IN_MEMORY = 16 << 20
_BLOCK_ROWS = 1024


class RowStore(SpooledTemporaryFile[bytes]):
    def __init__(self, model_name: str) -> None:
        super().__init__(MOST_BYTES_IN_MEMORY)
        self._model_name, self._width = model_name, 0

    def add(self, rows: object, count: int) -> None:
        """Take a model's output for `count` inputs."""
        rows = np.asarray(rows, np.float32)
        self._width = self._width or (rows.shape[-1] if rows.ndim else 0)
        if rows.shape != (count, self._width) or not self._width:
            raise PluginError(
                f"{self._model_name} gave the shape {rows.shape} for {count} inputs. It must give "
                "a row for each, all of one width."
            )
        if not np.isfinite(rows).all():
            raise SourceError(
                f"{self._model_name} gives NaN or infinity. Its weights may be broken."
            )
        with writing(Path(gettempdir())):
            self.write(rows.tobytes())
            self.flush()

    def rows(self) -> NDArray[np.float32]:
        """All that were added. They outlive the store."""
        if self.tell() > MOST_BYTES_IN_MEMORY:
            return np.memmap(self, np.float32, "r").reshape(-1, self._width)
        self.seek(0)
        return np.frombuffer(bytearray(self.read()), np.float32).reshape(-1, self._width)


def write_rows(file: IO[bytes], rows: NDArray[Any]) -> None:
    """`np.save`, without all of a mapped file ending up in memory."""
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(rows))
    mapping = getattr(rows, "_mmap", None)
    for start in range(0, len(rows), _BLOCK_ROWS):
        file.write(rows[start : start + _BLOCK_ROWS].tobytes())
        if mapping and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)
