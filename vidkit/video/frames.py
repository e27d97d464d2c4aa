"""Pixels together with the numbers and times of their frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vidkit.errors import FrameIndexError
from vidkit.host.libraries import require
from vidkit.host.results import Shown

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

_MOST_SHOWN = 24


@dataclass(frozen=True, eq=False, repr=False)
class Frames(Shown):
    """Decoded frames with their numbers and times, as indexing a `Video` returns them.

    `np.asarray(frames)` and `torch.as_tensor(frames)` give the pixels. Indexing and iterating
    select frames, not pixels. A single frame has no leading axis.

    Attributes:
        pixels: Upright RGB, uint8 `(..., H, W, 3)`.
        indices: Each frame's number in the video, from 0, shaped `(...)`.
        seconds: When each frame starts, in seconds from the video's first frame, shaped `(...)`.

    Example:
        >>> frames = vidkit.open("video.mp4")[[0, 15, 30]]
        >>> frames.shape, frames[1:].seconds.tolist()
        ((3, 96, 128, 3), [0.5, 1.0])
    """

    pixels: NDArray[np.uint8]
    indices: NDArray[np.int64]
    seconds: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `pixels`."""
        return self.pixels.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    # torch takes an object through DLPack, but not through `__array__`.
    def __dlpack__(self, **options: Any) -> Any:
        return self.pixels.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.pixels.__dlpack_device__()

    def __len__(self) -> int:
        if not self.indices.ndim:
            raise TypeError("A single frame has no length. Use np.asarray(frame) for its pixels.")
        return len(self.indices)

    def __iter__(self) -> Iterator["Frames"]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, key: Any) -> "Frames":
        try:
            places = np.asarray(np.arange(self.indices.size).reshape(self.indices.shape)[key])
        except (IndexError, TypeError, ValueError) as error:
            raise FrameIndexError(
                f"{key!r} selects no frames among {self.indices.size}. "
                "To index pixels, use np.asarray(frames)."
            ) from error
        pixels = self.pixels.reshape(-1, *self.shape[-3:])[places]
        return Frames(pixels, np.asarray(self.indices[key]), np.asarray(self.seconds[key]))

    def to_torch(self) -> "torch.Tensor":
        """Return the pixels as a uint8 tensor `(..., 3, H, W)` that shares their memory.

        Raises:
            UnavailableError: torch is not installed.

        Example:
            >>> vidkit.open("video.mp4")[:2].to_torch().shape
            torch.Size([2, 3, 96, 128])
        """
        require("torch", "to_torch()")
        import torch

        return torch.from_numpy(self.pixels).movedim(-1, -3)

    def summary(self) -> str:
        """Return one line with the frames' size and numbers."""
        size = f"{self.shape[-2]}x{self.shape[-3]}"
        if not self.indices.ndim:
            return f"Frame {self.indices} at {float(self.seconds):.3f} s, {size}"
        numbers = np.array2string(self.indices.ravel(), threshold=8, separator=", ")
        return f"{self.indices.size} frames of {size}: {numbers}"

    def picture(self) -> "Image":
        """Return a contact sheet of up to 24 of the frames, as a notebook shows it."""
        from vidkit.pictures.sheet import contact_sheet, frame_caption, spread

        pixels = self.pixels.reshape(-1, *self.shape[-3:])
        shown = spread(len(pixels), _MOST_SHOWN)
        return contact_sheet(
            [pixels[place] for place in shown],
            [frame_caption(self.indices.item(place), self.seconds.item(place)) for place in shown],
            columns=4 if len(shown) <= 8 else 6,
            cell_size=480 if len(shown) == 1 else 220 if len(shown) <= 8 else 150,
        )
