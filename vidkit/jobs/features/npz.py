"""Writing a .npz a record at a time, where `np.savez` would need every array whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from vidkit.host.components import Progress
from vidkit.host.records import FeatureRecord
from vidkit.jobs.features.columns import Column


def write_npz(
    path: Path,
    arrays: Mapping[str, NDArray[Any]],
    columns: Mapping[str, Column],
    records: Sequence[FeatureRecord],
    leading_shape: tuple[int, ...],
    progress: Progress | None,
) -> None:
    # Padding and masks shrink to nearly nothing at the fastest level already.
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, array, allow_pickle=False)
        for place, (name, column) in enumerate(columns.items()):
            first = column(records[0])
            header = {
                "descr": first.dtype.str,
                "fortran_order": False,
                "shape": leading_shape + first.shape,
            }
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                npy.write_array_header_1_0(entry, header)
                for written, record in enumerate(records, place * len(records) + 1):
                    entry.write(column(record).tobytes())
                    if progress:
                        progress(written // len(columns), len(records))
