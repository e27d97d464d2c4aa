"""The `nifti` decoder's reader, which uses nibabel. A volume's slices are the frames."""

import gzip
import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

import vidkit
from vidkit.errors import OptionError, SourceError
from vidkit_builtins.decoders.pixels import check_frame_size

MAX_VOLUME_BYTES = 4 * 2**30
_BEST_GZIP_RATIO = 1032
_BAD_FILE = (OSError, EOFError, ValueError, OverflowError, zlib.error, HeaderDataError)
# A few stray voxels must not darken the whole picture.
_WINDOW_PERCENTILES = (0.1, 99.9)


class NiftiReader(vidkit.Reader):
    """Holds the whole volume in memory, and no open file."""

    def __init__(
        self, path: Path, *, window: tuple[float, float] | None, volume: int | None, fps: float
    ) -> None:
        try:
            with (gzip.open if _is_gzipped(path) else open)(path, "rb") as file:
                voxels, spacing = _load(path, file, volume)
                file.read(1)  # gzip compares its checksum on reaching the end.
        except vidkit.VidkitError:
            raise
        except _BAD_FILE as error:
            raise SourceError(f"{path.name} is not a whole NIfTI volume: {error}") from error
        #: The volume as `(z, y, x)`, with the file's own type and scaling.
        self.intensities = voxels
        #: The intensities that become black and white.
        self.window = window or _default_window(voxels)
        count, height, width = voxels.shape[:3]
        self.info = vidkit.VideoInfo.at_constant_rate(
            name=path.name,
            frame_count=count,
            fps=fps,
            height=height,
            width=width,
            codec="nifti",
            pixel_aspect=spacing[0] / spacing[1] if 0 < math.prod(spacing) < math.inf else 1.0,
        )

    def read_stored(self, indices: Sequence[int]) -> NDArray[Any]:
        values = self.intensities[list(indices)]
        return values if values.ndim == 4 else values[..., None]

    def read(self, indices: Sequence[int]) -> NDArray[np.uint8]:
        low, high = self.window
        frames = np.empty((len(indices), self.info.height, self.info.width, 3), np.uint8)
        for place, index in enumerate(indices):
            levels = (self.intensities[index].astype(np.float64) - low) * (255 / (high - low))
            frames[place] = np.atleast_3d(np.nan_to_num(levels).clip(0, 255).round())
        return frames


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _load(path: Path, file: Any, volume: int | None) -> tuple[NDArray[Any], tuple[float, float]]:
    """Return the voxels in `(z, y, x)` order, and a voxel's width and height."""
    # `nibabel.load` would look for another file when the name's ending is in mixed case.
    start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kinds: list[Any] = [nibabel.Nifti1Image, nibabel.Nifti2Image]
    kind = next((each for each in kinds if each.header_class.may_contain_header(start)), None)
    if kind is None:
        raise SourceError(f"{path.name} is not a NIfTI volume (.nii or .nii.gz).")
    file.seek(0)
    image = kind.from_file_map(kind.make_file_map({"image": file}), mmap=False)
    shape = (*image.shape, 1, 1)
    _check_size(path, shape, image.get_data_dtype().itemsize)
    volumes = math.prod(shape[3:])
    if (volume is None and volumes > 1) or (volume or 0) >= volumes:
        raise OptionError(
            f"{path.name} holds {volumes} volume{'s' * (volumes > 1)}. "
            f"Set the nifti decoder's volume option, from 0 to {volumes - 1}.",
            option="volume",
        )
    voxels = np.asarray(image.dataobj.reshape((*shape[:3], volumes))[..., volume or 0]).T
    if voxels.dtype.names:
        voxels = np.stack([voxels[channel] for channel in "RGB"], axis=-1)
    if voxels.dtype.kind == "c":
        raise SourceError(f"{path.name} holds complex numbers. Save their magnitude first.")
    _, width, height = image.header["pixdim"][:3]
    return voxels.astype(voxels.dtype.newbyteorder("="), copy=False), (float(width), float(height))


def _check_size(path: Path, shape: tuple[int, ...], voxel_bytes: int) -> None:
    if min(shape) < 1:
        raise SourceError(f"{path.name} holds no voxels.")
    check_frame_size(path.name, shape[1], shape[0])
    if (size := math.prod(shape[:3]) * voxel_bytes) > MAX_VOLUME_BYTES:
        raise SourceError(
            f"{path.name} claims a volume of {size / 2**30:.1f} GiB; "
            f"the limit is {MAX_VOLUME_BYTES // 2**30} GiB. Crop or resample it first."
        )
    packing = _BEST_GZIP_RATIO if _is_gzipped(path) else 1
    if size > path.stat().st_size * packing:
        raise SourceError(
            f"{path.name} is cut off: it is too small for its {size} bytes of voxels."
        )


def _default_window(voxels: NDArray[Any]) -> tuple[float, float]:
    if voxels.ndim == 4:
        return 0, 255
    finite = voxels[np.isfinite(voxels)] if voxels.dtype.kind == "f" else voxels
    if not finite.size:
        return 0, 1
    low, high = map(float, np.percentile(finite, _WINDOW_PERCENTILES, method="nearest"))
    if low == high:
        low, high = float(finite.min()), float(finite.max())
    return (low, high) if low < high else (low, low + max(1, abs(low)))
