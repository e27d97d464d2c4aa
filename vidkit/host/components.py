"""The kinds of component that jobs are built from, and the objects that hold their state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import DamagedFrameError, NoSoundError, OptionError
from vidkit.host.options import Options
from vidkit.host.records import FeatureRecord

if TYPE_CHECKING:
    from vidkit.host.info import Sound, VideoInfo
    from vidkit.sources.entry import Entry

Pixels = NDArray[np.uint8]
#: Called with the work done so far and the total. It may raise to stop the work.
Progress = Callable[[int, int], None]


class Component(Options):
    """A named piece of a pipeline. Its fields are its options."""

    kind: ClassVar[str]

    @classmethod
    def unavailable(cls) -> str | None:
        """Why this cannot be used here, and the remedy; `None` if it can. Import nothing heavy."""
        return None

    @classmethod
    def _check_class(cls) -> None:
        """Raise `PluginError` if the class lacks something that its kind needs."""


class Reader(ABC):
    """An open source. `Video` checks requests, so indices arrive in range, sorted and unique."""

    info: "VideoInfo"

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Pixels:
        """Decode frames.

        Args:
            indices: Frame numbers from 0.

        Returns:
            Upright RGB uint8, `(len(indices), H, W, 3)`.

        Raises:
            DamagedFrameError: One of them is lost.
        """

    def stream(self, indices: Sequence[int]) -> Iterator[tuple[int, Pixels]]:
        """Yield `(index, frame)` for `indices` in constant memory, leaving out lost frames.

        Override this where knowing the whole request makes reading faster.
        """
        for index in indices:
            with suppress(DamagedFrameError):
                yield index, self.read([index])[0]

    def stream_reduced(
        self, indices: Sequence[int], size: tuple[int, int]
    ) -> Iterator[tuple[int, Pixels]]:
        """`stream` the `indices`, but frames may be smaller, down to `size` (width, height).

        Override this where making small frames is quicker than making whole ones.
        """
        return self.stream(indices)

    def nearest_held(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """For a source that holds only some of its frames: the ones that stand for `indices`."""
        return indices

    def read_stored(self, indices: Sequence[int]) -> NDArray[Any]:
        """`read` the `indices` with the file's own values and 1 or 3 channels, as for 10 bits."""
        return self.read(indices)

    def sound(
        self, start_seconds: float, end_seconds: float, rate: int | None, channels: int | None
    ) -> "Sound":
        """Decode sound, for `Video.sound`. Optional.

        Args:
            start_seconds: Within the video.
            end_seconds: May be infinite.
            rate: Samples a second, or `None` for the file's own.
            channels: How many to mix to, or `None` for the file's own.
        """
        raise NoSoundError(f"{self.info.name} has no sound, or its decoder reads none.")

    def close(self) -> None:  # noqa: B027 - optional
        """Release files and memory. May be called twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Decoder(Component):
    """Opens a file or a folder as numbered frames."""

    kind = "decoder"

    @classmethod
    def claims(cls, source: Path) -> bool:
        """Whether to take `source` when no decoder is named. `pyav` gets what nobody claims."""
        return False

    @abstractmethod
    def open(self, source: Path) -> Reader:
        """Open `source`, which exists, or raise `SourceError` with the cause."""

    def open_entry(self, entry: "Entry", progress: Progress | None = None) -> Reader:
        """Override this to read `entry.open_bytes()` with no local path, or to report progress."""
        return self.open(entry.local_path())

    def scanning(self) -> Self:
        """This decoder, set to check a whole file on opening, for jobs that read all of it."""
        return self

    def patching(self) -> Self | None:
        """This decoder, set to give its best guess at the frames that it loses, if it can."""
        return None

    def tone_mapping(self) -> Self | None:
        """This decoder, set to give HDR as SDR, if it can. Otherwise jobs map its 8-bit frames."""
        return None


class Sampler(Component):
    """Chooses frames, without decoding any.

    Example:
        >>> class Middle(vidkit.Sampler):
        ...     name = "middle"
        ...     def indices(self, info, rng):
        ...         return [[info.frame_count // 2]]
        >>> vidkit.sample_clips("video.mp4", sampler=Middle()).indices.tolist()
        [[150]]
    """

    kind = "sampler"

    @abstractmethod
    def indices(self, info: "VideoInfo", rng: np.random.Generator) -> NDArray[np.int64]:
        """Choose the frames of each clip.

        Args:
            info: The video, or the stretch of it to sample, with frames numbered from 0.
            rng: The only source of randomness to use.

        Returns:
            Frame numbers, `(clips, T)`.
        """

    def slow_positions(self) -> NDArray[np.int64] | None:
        """For two-pathway models: the places within a clip that make up its slow pathway."""
        return None


class Transform(Component):
    """Turns a clip's frames into a model's input.

    Example:
        >>> class Plain(vidkit.Transform):
        ...     name = "plain"
        ...     def apply(self, frames, rng):
        ...         return frames.transpose(3, 0, 1, 2).astype("float32") / 255
        >>> vidkit.sample_clips("video.mp4", transform=Plain()).data.shape
        (1, 3, 16, 96, 128)
    """

    kind = "transform"

    @abstractmethod
    def apply(self, frames: Pixels, rng: np.random.Generator) -> NDArray[np.float32]:
        """Transform one clip.

        Args:
            frames: RGB uint8, `(T, H, W, 3)`. Leave them unchanged.
            rng: The only source of randomness to use.

        Returns:
            A new float32 array, `(3, T, h, w)` or `(crops, 3, T, h, w)`.
        """

    def prepare(self, frame: Pixels) -> NDArray[Any]:
        """The part of `apply` that is the same for a frame in any clip, such as resizing.

        It runs once per frame, as it is decoded. Override it together with `finish`.
        """
        return frame

    def finish(self, prepared: NDArray[Any], rng: np.random.Generator) -> NDArray[np.float32]:
        """The rest of `apply`, with its `rng`, on one clip's frames once `prepared` and stacked."""
        return self.apply(prepared, rng)

    def finish_stream(
        self, prepared: Iterator[NDArray[Any]], length: int, rng: np.random.Generator
    ) -> NDArray[np.float32]:
        """`finish` with that `rng`, on a clip's `length` frames as each is decoded and `prepared`.

        Override this where holding whole frames until the last one comes would cost time.
        """
        return self.finish(np.stack(list(prepared)), rng)

    def regions(
        self, height: int, width: int, rng: np.random.Generator
    ) -> list[tuple[float, float, float, float]]:
        """For pictures: each crop's `(left, top, right, bottom)` in the source's pixels.

        The source is `height` by `width` pixels. Draw from `rng` exactly as `apply` does.
        """
        return [(0, 0, width, height)]

    def normalization(self) -> tuple[Sequence[float], Sequence[float]] | None:
        """The mean and standard deviation applied to values in [0, 1], if any."""
        return None

    def keeps_bytes(self) -> bool:
        """Whether clips are uint8 from 0 to 255, and stay so. Otherwise they become float32."""
        return False


class FeatureLoader(Component):
    """Reads a file of precomputed features."""

    kind = "feature_loader"

    #: The endings, in lower case, of the files to take from a folder.
    suffixes: ClassVar[tuple[str, ...]] = ()
    #: Whether to leave a file to any other loader that claims it, and a folder to any with files.
    fallback: ClassVar[bool] = False

    @classmethod
    def claims(cls, path: Path) -> bool:
        """Whether to take `path` when no loader is named. `youtube8m` gets what nobody claims."""
        return False

    @abstractmethod
    def load(self, path: Path) -> Iterable[FeatureRecord]:
        """The records of the file `path`, or a `SourceError` that names it and the field."""


class BackgroundModel(ABC):
    """What a subtractor has learnt of one scene.

    Example:
        >>> model = vidkit.subtractor("knn").start()
        >>> model.apply(vidkit.open("video.mp4")[0].pixels).shape
        (96, 128)
    """

    #: Where the model runs; results record it.
    device: str = "cpu"

    @abstractmethod
    def apply(self, frame: Any, learning_rate: float | None = None) -> Any:
        """Learn from a frame, and find its foreground.

        Args:
            frame: `(H, W)` or `(H, W, C)`, of the same shape each time.
            learning_rate: From 0, which learns nothing, to 1. `None` leaves it to the model.

        Returns:
            A uint8 `(H, W)` mask: 0 is background, 255 is foreground, and between is shadow.
        """

    def apply_many(self, frames: Any, learning_rate: float | None = None) -> Any:
        """`apply` each of `frames` in turn, with that `learning_rate`, giving `(N, H, W)`."""
        frames = np.asarray(frames)
        self.check_stack(frames.shape)
        return np.stack([self.apply(frame, learning_rate) for frame in frames])

    @staticmethod
    def check_stack(shape: Sequence[int]) -> None:
        """For overrides of `apply_many`: refuse a shape that one frame could have."""
        if len(shape) == 3 and shape[0] and shape[2] in (1, 3, 4):
            raise OptionError(
                f"apply_many got the shape {tuple(shape)}, which looks like one frame (H, W, C), "
                "not a stack. Give one frame to apply. If these are grey frames of width "
                f"{shape[2]}, give them a channel axis: frames[..., None]."
            )

    @abstractmethod
    def background(self) -> Any:
        """The scene without its foreground, shaped like a frame."""

    def absorb(self, where: NDArray[np.bool_]) -> None:  # noqa: B027 - optional
        """Soon take what is in view `where` an `(H, W)` mask is true for background. Optional."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write what has been learnt at `path`, for `BackgroundSubtractor.resume`. Optional."""
        raise OptionError(f"{type(self).__name__} cannot be saved. Use the subtractor 'mog2'.")


class BackgroundSubtractor(Component):
    """Tells moving things from a fixed scene."""

    kind = "subtractor"

    @abstractmethod
    def start(self) -> BackgroundModel:
        """A model that has seen nothing."""

    def settled_rate(self) -> float | None:
        """The learning rate once a model knows the scene; `None` leaves it to the model."""
        return None

    def resume(self, path: str | PathLike[str]) -> BackgroundModel:
        """A model that goes on, with these settings, from the one saved at `path`. Optional."""
        raise OptionError(
            f"The subtractor {self.name!r} cannot resume a saved model. Use 'mog2'.",
            option="subtractor",
        )
