"""Drop-in replacements for PaddleVideo's decode stages. Each adds keys to its argument."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vidkit.compat.decord import VideoReader
from vidkit.compat.reading import UnsupportedError
from vidkit.errors import OptionError, SourceError, suggest
from vidkit.host.components import Pixels
from vidkit.host.registry import feature_loader
from vidkit.jobs.features.job import load_features
from vidkit.video.video import Video

Results = dict[str, Any]

_BACKENDS = ("cv2", "decord", "pyav")
_MODES = ("train", "valid", "test")


class LazyFrames(Sequence[Pixels]):
    """Acts as a list of every RGB frame, and decodes only those that are asked for."""

    def __init__(self, video: Video) -> None:
        self._video = video

    def __len__(self) -> int:
        return len(self._video)

    def __getitem__(self, key: Any) -> Any:
        pixels = self._video[key].pixels
        return list(pixels) if isinstance(key, slice) else pixels

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._video[:].pixels, dtype)


@dataclass(eq=False)
class VideoDecoder:
    """A drop-in replacement for PaddleVideo's `VideoDecoder` stage, with exact frames.

    It adds `format`, `backend`, `frames` and `frames_len` to the results, and with `"pyav"` also
    `start_idx` and `end_idx`. Unlike PaddleVideo's, `backend` chooses only the type of `frames`:
    all three read through vidkit's `pyav` decoder, and `"cv2"` decodes a frame when it is indexed.

    Example:
        >>> from vidkit.compat import VideoDecoder
        >>> results = VideoDecoder(backend="decord")({"filename": "video.mp4"})
        >>> results["frames_len"], results["frames"].get_batch([0, 8]).shape
        (300, (2, 96, 128, 3))
    """

    backend: str = "cv2"
    mode: str = "train"
    sampling_rate: float = 32
    num_seg: int = 8
    num_clips: int = 1
    target_fps: float = 30

    def __post_init__(self) -> None:
        # An unknown backend is otherwise an error only when called, as in PaddleVideo.
        if not isinstance(self.backend, str) or any(mark in self.backend for mark in "./\\"):
            raise OptionError(
                "vidkit.compat.VideoDecoder is PaddleVideo's pipeline stage, whose first argument "
                "is a backend, not a video. For TorchCodec's class, use "
                "`from vidkit.compat.torchcodec import VideoDecoder`.",
                option="backend",
            )

    def __call__(self, results: Results) -> Results:
        self._check()
        source = _filename(results)
        if self.backend == "decord":
            results["frames"] = VideoReader(source)
        elif self.backend == "cv2":
            results["frames"] = LazyFrames(Video(source, "pyav"))
        else:
            results.update(self._window(Video(source, "pyav")))
        results.update(format="video", backend=self.backend, frames_len=len(results["frames"]))
        return results

    def _check(self) -> None:
        _check_choice("backend", self.backend, _BACKENDS)
        if self.backend != "pyav":
            return
        _check_choice("mode", self.mode, _MODES)
        for option in ("sampling_rate", "num_seg", "target_fps"):
            value = getattr(self, option)
            if not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise OptionError(f"{option}={value!r} must be a number above 0.", option=option)

    def _window(self, video: Video) -> Results:
        info = video.info
        length = self.sampling_rate * self.num_seg / self.target_fps * (info.header_fps or info.fps)
        start = 0.0 if self.mode == "test" else random.uniform(0, max(len(video) - length, 0))
        end = start + length - 1
        if info.header_duration_seconds is None:
            return {"frames": LazyFrames(video), "start_idx": start, "end_idx": end}
        first = min(math.ceil(start), len(video) - 1)
        one_after = max(math.floor(end) + 1, first)
        with video:
            frames = list(video[first : one_after + 1].pixels)
        return {"frames": frames, "start_idx": 0.0, "end_idx": length - 1}


class FrameDecoder:
    """PaddleVideo's `FrameDecoder` stage, unchanged. The sampler that follows reads the images.

    Example:
        >>> from vidkit.compat import FrameDecoder
        >>> FrameDecoder()({})
        {'format': 'frame'}
    """

    format: ClassVar[str] = "frame"

    def __call__(self, results: Results) -> Results:
        results["format"] = self.format
        return results


class MRIDecoder(FrameDecoder):
    """PaddleVideo's `MRIDecoder` stage, unchanged. The sampler that follows reads the volume.

    Example:
        >>> from vidkit.compat import MRIDecoder
        >>> MRIDecoder()({})
        {'format': 'MRI'}
    """

    format = "MRI"


@dataclass(eq=False)
class _FeatureStage:
    num_classes: int
    max_len: int = 512
    has_label: bool = True
    _: KW_ONLY
    overflow: str = "truncate"

    def _add_record(self, results: Results, loader: str, **options: Any) -> Results:
        options.update(max_len=self.max_len, overflow=self.overflow, any_width=True)
        features = load_features(_filename(results), feature_loader(loader, **options))
        if len(features) > 1:
            raise SourceError(
                f"{features.name} holds {len(features)} records, and this stage takes one a file. "
                "Read a shard with vidkit.load_features."
            )
        for name, array in features[0].to_dict().items():
            results[name] = array if array.ndim else array.item()
        return results


class FeatureDecoder(_FeatureStage):
    """A drop-in replacement for PaddleVideo's `FeatureDecoder` stage, for YouTube-8M records.

    It adds `rgb_` and `audio_` `data`, `mask` and `len`, and with `has_label` also `labels`.
    Unlike PaddleVideo's, it never runs code from a pickle, and keeps the first `max_len` rows of a
    longer record, with a warning. The keyword `overflow` may also be `"subsample"` or `"error"`.

    Example:
        >>> from vidkit.compat import FeatureDecoder
        >>> FeatureDecoder(num_classes=3862)({"filename": "record.pkl"})["rgb_data"].shape
        (512, 1024)
    """

    def __call__(self, results: Results) -> Results:
        if not self.has_label:
            return self._add_record(results, "youtube8m", labels="ignored")
        return self._add_record(
            results, "youtube8m", labels="required", num_classes=self.num_classes
        )


class ActionFeatureDecoder(_FeatureStage):
    """A drop-in replacement for PaddleVideo's `ActionFeatureDecoder`, for FootballAction records.

    It adds the same arrays as `FeatureDecoder`, with `labels` and `iou_norm` if the record has
    them, and differs from the original in the same ways.

    Example:
        >>> from vidkit.compat import ActionFeatureDecoder
        >>> ActionFeatureDecoder(num_classes=8)({"filename": "football.pkl"})["rgb_data"].shape
        (512, 2048)
    """

    def __call__(self, results: Results) -> Results:
        labels = "required" if self.has_label else "optional"
        return self._add_record(results, "football_action", labels=labels)


def _filename(results: object) -> Any:
    if not isinstance(results, Mapping):
        raise OptionError(f"This stage needs a dict with 'filename'; it got {results!r:.200}.")
    if "filename" not in results:
        raise OptionError(f"This stage needs a dict with 'filename'; it got {list(results)}.")
    return results["filename"]


def _check_choice(option: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise UnsupportedError(f"There is no {option} {value!r}. {suggest(str(value), known)}")
