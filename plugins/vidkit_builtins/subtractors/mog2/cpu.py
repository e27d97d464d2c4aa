"""MOG2 on the CPU: mixtures in host memory, laid out for the SIMD kernel."""

from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_ssize_t, c_void_p
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.support import usable_cores
from vidkit_builtins.machine_code import address_of
from vidkit_builtins.subtractors.mog2.mixtures import FrameFormat, Mixtures, Params, Steps, Table
from vidkit_builtins.subtractors.threads import together

#: The pixels in a group, one in each lane of a vector.
WIDTH = 8
#: The default count has a kernel of its own; other counts share one more.
_USUAL_MODES = 5
#: Fewer pixels than this take less time than waking a thread.
_PIXELS_PER_THREAD = 2**15
#: The other modules whose code or constants are compiled into the kernel.
_INLINED = [f"{__package__}.simd", __name__, FrameFormat.__module__]


class CpuMixtures(Mixtures):
    def __init__(self, layout: FrameFormat, modes: int) -> None:
        self.layout, self.modes = layout, modes
        # Room for a last, partial group. An odd count keeps modes out of each other's cache sets.
        groups = (layout.pixels // WIDTH + 1) | 1
        self._weights = _aligned_zeros(groups, modes + 1, WIDTH)
        # Mode by mode, because most pixels touch only the first.
        self._gaussians = _aligned_zeros(modes, groups, layout.channels + 1, WIDTH)

    def update(self, frames: Any, steps: Steps, params: Params, threads: int) -> Any:
        layout, count = self.layout, len(frames)
        kind = layout.channels, layout.dtype.name, self.modes if self.modes == _USUAL_MODES else 0

        def run(first_group: int, pixels: NDArray[Any]) -> NDArray[np.uint8]:
            masks, tickets = np.empty(pixels.shape[:2], np.uint8), np.zeros(1, np.int64)
            arrays = params, pixels, steps, masks, tickets
            together(
                partial(self._call, "updater", kind, arrays, first_group, *masks.shape),
                min(threads or usable_cores(), masks.size // _PIXELS_PER_THREAD),
            )
            return masks

        flat = np.ascontiguousarray(frames).reshape(count, layout.pixels, layout.channels)
        masks = run(0, flat)
        if rest := layout.pixels % WIDTH:
            padded = np.zeros((count, WIDTH, layout.channels), layout.dtype)
            padded[:, :rest] = flat[:, -rest:]
            masks[:, -rest:] = run(layout.pixels // WIDTH, padded)[:, :rest]
        return masks.reshape(count, layout.height, layout.width)

    def background(self, params: Params) -> Any:
        layout = self.layout
        groups = np.empty((len(self._weights), layout.channels, WIDTH), np.float32)
        self._call("blender", (), (params, groups), layout.channels)
        if layout.dtype == np.uint8:
            # As in OpenCV, a mean that is not a number becomes 255.
            np.rint(np.fmax(np.fmin(groups, 255, out=groups), 0, out=groups), out=groups)
        image = np.empty((len(groups), WIDTH, layout.channels), layout.dtype)
        for channel in range(layout.channels):
            image[..., channel] = groups[:, channel]
        image = image.reshape(-1, layout.channels)[: layout.pixels]
        return image.reshape(layout.height, layout.width, layout.channels)

    def read(self, pixels: NDArray[np.intp]) -> Table:
        groups, lanes = np.divmod(pixels, WIDTH)
        return np.stack([row[groups, lanes] for row in self._rows()])

    def write(self, pixels: NDArray[np.intp], table: Table) -> None:
        groups, lanes = np.divmod(pixels, WIDTH)
        for row, values in zip(self._rows(), table, strict=True):
            row[groups, lanes] = values

    def _call(
        self, maker: str, kind: tuple[object, ...], arrays: Sequence[NDArray[Any]], *numbers: int
    ) -> None:
        """Call the loop that `cpu_kernel.<maker>(*kind)` makes, on the mixtures and `arrays`."""
        address = address_of(f"{__package__}.cpu_kernel", maker, *_INLINED, made_for=kind)
        places = [each.ctypes.data for each in (self._weights, self._gaussians, *arrays)]
        numbers = self.modes, len(self._weights), *numbers
        signature = CFUNCTYPE(None, *[c_void_p] * len(places), *[c_ssize_t] * len(numbers))
        signature(address)(*places, *numbers)

    def _rows(self) -> list[NDArray[np.float32]]:
        """Return a `(groups, WIDTH)` view for each row of a `Table`."""
        rows = [self._weights[:, self.modes]]
        for mode, gaussians in enumerate(self._gaussians):
            rows += [self._weights[:, mode], *gaussians.swapaxes(0, 1)]
        return rows


def _aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Return zeros that start on a cache line, so that no row straddles two."""
    memory = np.zeros(prod(shape) + 16, np.float32)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + prod(shape)].reshape(shape)
