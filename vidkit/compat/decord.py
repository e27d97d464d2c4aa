"""A drop-in replacement for decord's `VideoReader`: `import vidkit.compat.decord as decord`."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from vidkit.compat.reading import (
    ReaderError,
    UnsupportedError,
    average_fps,
    frame_edges,
    open_video,
    reader_errors,
    truncated,
)
from vidkit.errors import FrameIndexError, OptionError
from vidkit.host.components import Pixels
from vidkit.host.libraries import require

__all__ = ["DECORDError", "NDArray", "VideoReader", "bridge", "cpu", "gpu"]

DECORDError = ReaderError

_LONGEST_SIDE = 8192
_RESIZED_AT_ONCE = 16


@dataclass(frozen=True)
class _Context:
    kind: str
    device_id: int

    def __repr__(self) -> str:
        return f"{self.kind}({self.device_id})"


def cpu(dev_id: int = 0) -> _Context:
    """Return the context in which vidkit decodes. decord's own `cpu()` works too.

    Example:
        >>> from vidkit.compat.decord import VideoReader, cpu
        >>> len(VideoReader("video.mp4", ctx=cpu(0)))
        300
    """
    return _Context("cpu", dev_id)


def gpu(dev_id: int = 0) -> _Context:
    """Return a context that `VideoReader` refuses, as decord's own wheels do.

    Example:
        >>> from vidkit.compat.decord import gpu
        >>> gpu(0)
        gpu(0)
    """
    return _Context("gpu", dev_id)


_CPU = cpu()


class NDArray:
    """Frames as `VideoReader` returns them. Unlike decord's, `asnumpy()` makes no copy.

    Example:
        >>> from vidkit.compat.decord import VideoReader
        >>> VideoReader("video.mp4")[0].asnumpy().shape
        (96, 128, 3)
    """

    dtype = "uint8"
    ctx = context = _CPU

    def __init__(self, pixels: Pixels) -> None:
        self._pixels, self.shape = pixels, pixels.shape

    def asnumpy(self) -> Pixels:
        return self._pixels

    def to_dlpack(self) -> Any:
        return self._pixels.__dlpack__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.array(self._pixels, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._pixels)

    def __repr__(self) -> str:
        return f"<NDArray shape={self.shape}, {self.ctx}>"


class _Bridge:
    """Chooses the type of frames: `"native"` for `NDArray`, or `"torch"` for tensors."""

    def __init__(self) -> None:
        self._name = "native"
        self._scoped: ContextVar[str | None] = ContextVar("bridge", default=None)

    def set_bridge(self, new_bridge: str) -> None:
        self._name = self._checked(new_bridge)

    def reset_bridge(self) -> None:
        self._name = "native"

    def use_torch(self) -> AbstractContextManager[None]:
        return self._using("torch")

    def bridge_out(self, native_arr: NDArray) -> Any:
        if (self._scoped.get() or self._name) == "native":
            return native_arr
        import torch

        return torch.from_numpy(native_arr.asnumpy())

    @contextmanager
    def _using(self, name: str) -> Iterator[None]:
        token = self._scoped.set(self._checked(name))
        try:
            yield
        finally:
            self._scoped.reset(token)

    @staticmethod
    def _checked(name: str) -> str:
        if name not in ("native", "torch"):
            raise UnsupportedError(
                f"The bridge {name!r} must be 'native' or 'torch'. Convert frames.asnumpy() for "
                "another library."
            )
        if name == "torch":
            require("torch", "The torch bridge")
        return name


bridge = _Bridge()


class VideoReader:
    """A drop-in replacement for `decord.VideoReader`, with exact frames.

    Unlike decord's, `seek` goes to the very frame, a damaged frame raises `DECORDError` and is
    never replaced, and resizing is Pillow's bilinear. `uri` may be anything that `vidkit.open`
    takes. A GPU context, or a `fault_tol` above 0, raises `NotImplementedError`.

    Example:
        >>> from vidkit.compat.decord import VideoReader
        >>> VideoReader("video.mp4", width=64, height=48).get_batch([0, 8]).asnumpy().shape
        (2, 48, 64, 3)
    """

    def __init__(
        self,
        uri: Any,
        ctx: object = _CPU,
        width: int = -1,
        height: int = -1,
        num_threads: int = 0,
        fault_tol: float = -1,
    ) -> None:
        # By name, so that decord's own contexts serve too.
        if not str(ctx).startswith("cpu("):
            raise UnsupportedError(f"ctx={ctx}: vidkit decodes on the CPU only. Use cpu(0).")
        if fault_tol > 0:
            raise UnsupportedError(
                f"fault_tol={fault_tol}: vidkit never gives another frame for a damaged one. "
                "Leave it out, and catch DECORDError."
            )
        for option, side in (("width", width), ("height", height)):
            if not isinstance(side, Integral) or not (side == -1 or 1 <= side <= _LONGEST_SIDE):
                rule = f"must be -1, or a whole number from 1 to {_LONGEST_SIDE}"
                raise OptionError(f"{option}={side!r} {rule}.", option=option)
        # decord reads a file object at once, so its users close or delete the file afterwards.
        if hasattr(uri, "read") and not isinstance(uri, io.BytesIO):
            uri = uri.read()
        self._video = open_video(uri, num_threads)
        info = self._video.info
        self._size = (info.width if width < 0 else width, info.height if height < 0 else height)
        self._position = 0

    def __len__(self) -> int:
        return len(self._video)

    def __getitem__(self, idx: Any) -> Any:
        return self._frames(self._indices(idx))

    def get_batch(self, indices: Any) -> Any:
        return self._frames(self._indices(indices).ravel())

    def next(self) -> Any:
        """The frame after the last one read, or the one that was sought."""
        if self._position >= len(self):
            raise StopIteration
        return self[self._position]

    def seek(self, pos: int) -> None:
        """Go to frame `pos` itself, as `seek_accurate` does. decord goes to a keyframe."""
        if pos < 0:
            raise FrameIndexError(f"pos={pos} must be 0 or more.")
        self._position = int(self._indices(pos))

    seek_accurate = seek

    def skip_frames(self, num: int = 1) -> None:
        if num < 0:
            raise OptionError(f"num={num} must be 0 or more.", option="num")
        self._position += num

    def get_frame_timestamp(self, idx: Any) -> npt.NDArray[np.float32]:
        """The start and end of each frame, in seconds from the first."""
        indices, edges = self._indices(idx), frame_edges(self._video.info)
        return np.stack([edges[indices], edges[indices + 1]], axis=-1).astype(np.float32)

    def get_key_indices(self) -> list[int]:
        keyframes = self._video.info.keyframes
        return list(range(len(self)) if keyframes is None else keyframes.tolist())

    def get_avg_fps(self) -> float:
        return average_fps(self._video.info)

    def _indices(self, key: Any) -> npt.NDArray[np.int64]:
        return self._video.info.indices_of(key if isinstance(key, slice) else truncated(key))

    def _frames(self, indices: npt.NDArray[np.int64]) -> Any:
        if indices.size:
            self._position = int(indices.flat[-1]) + 1
        info = self._video.info
        with reader_errors():
            is_whole = self._size == (info.width, info.height)
            pixels = self._video[indices].pixels if is_whole else self._resized(indices)
        return bridge.bridge_out(NDArray(pixels))

    def _resized(self, indices: npt.NDArray[np.int64]) -> Pixels:
        unique, places = np.unique(indices, return_inverse=True)
        pixels = np.empty((len(unique), *self._size[::-1], 3), np.uint8)
        for start in range(0, len(unique), _RESIZED_AT_ONCE):
            whole = self._video[unique[start : start + _RESIZED_AT_ONCE]].pixels
            for place, frame in enumerate(whole, start):
                image = Image.fromarray(frame).resize(self._size, Image.Resampling.BILINEAR)
                pixels[place] = np.asarray(image)
        return pixels[places.reshape(indices.shape)]
