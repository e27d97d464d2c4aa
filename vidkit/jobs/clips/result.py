"""The clips job's result, with a model's prediction, and loading it back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vidkit.errors import OptionError
from vidkit.files import Source, output_path, whole
from vidkit.host.components import Pixels, Progress
from vidkit.host.job import Result
from vidkit.host.libraries import require
from vidkit.host.models import Normalization
from vidkit.host.results import checked_position, npz_path, open_npz
from vidkit.jobs.clips.rawframes import clip_folders, write_frames

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

UNTRAINED = "Its weights are untrained, so it predicts nothing and no labels are shown."
FORMAT_VERSION = 1

_ABOUT = ("name", "decoder", "fps", "frame_count", "crops")
_MOST_CLIPS_SHOWN, _MOST_FRAMES_SHOWN = 6, 16
_MOST_LABELS_IN_FACTS, _MOST_LOST_IN_FACTS = 10, 20


def renormalized(
    data: NDArray[np.float32], *, have: Normalization, want: Normalization
) -> NDArray[np.float32]:
    """Undo the normalisation that clips `(..., 3, T, h, w)` `have`, and apply the one wanted."""
    if have is not None:
        mean, std = _per_channel(have)
        data = data * std + mean
    if want is not None:
        mean, std = _per_channel(want)
        data = (data - mean) / std
    return data


def _per_channel(normalization: Normalization) -> NDArray[np.float32]:
    return np.asarray(normalization, np.float32).reshape(2, -1, 1, 1, 1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction:
    """What a model made of one video's clips: `Clips.prediction`.

    Attributes:
        model: The model's name. It and `device` are `None` in clips that release 0.1.0 saved.
        device: Where it ran.
        trained: Whether the weights are trained; `None` if that cannot be told.
        scores: Each class's probability, averaged over the clips: `(classes,)`.
        top: `(label, score)` for the likeliest classes. It is empty for untrained weights.
        embeddings: `(clips, width)`, with `model_output="embeddings"`.
    """

    model: str | None
    device: str | None
    trained: bool | None
    scores: NDArray[np.float32] | None = None
    top: tuple[tuple[str, float], ...] = ()
    embeddings: NDArray[np.float32] | None = None

    def arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            "scores": self.scores,
            "embeddings": self.embeddings,
            "trained": self.trained,
        }
        if self.top:
            arrays["top_labels"], arrays["top_scores"] = map(np.array, zip(*self.top, strict=True))
        return {name: array for name, array in arrays.items() if array is not None}

    def facts(self) -> dict[str, Any]:
        facts = {"model": self.model, "device": self.device, "trained": self.trained}
        top = [f"{label} ({score:.1%})" for label, score in self.top[:_MOST_LABELS_IN_FACTS]]
        return facts | ({"top_labels": top} if top else {})

    def summary(self) -> str:
        lines = [f"{self.model} ran on {self.device}." if self.model else "A model ran."]
        if self.trained is False:
            lines.append(UNTRAINED)
        elif self.trained is None:
            lines.append("Its output means something only if it was trained; vidkit cannot tell.")
        if self.embeddings is not None:
            lines.append(f"embeddings are float32 {self.embeddings.shape}")
        return "\n".join([*lines, *(f"{score:7.1%}  {label}" for label, score in self.top)])

    def __repr__(self) -> str:
        return self.summary()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Clips(Result):
    """A model's input and the frames it was made from, as `vidkit.sample_clips` returns it.

    Each clip is a row of the arrays, and several crops of one clip are consecutive rows.
    `np.asarray(clips)` gives `data`. In files that release 0.1.0 saved, `name`, `decoder`, `crops`
    and `damage` are `None`.

    Attributes:
        data: `(clips, 3, T, H, W)`, float32 or uint8. If the transform is a callable, each row is
            what that returned.
        indices: `(clips, T)`: the numbers of the frames used, with substitutes for lost ones.
        seconds: `(clips, T)`: when those frames start, in seconds from the video's first frame.
        name: The source's name.
        decoder: The name of the decoder that read it.
        fps: The source's average frames a second. It and `frame_count` are `None` in older files.
        frame_count: The number of frames in the source.
        normalization: The `(mean, std)` for each channel that the transform applied, or `None`.
        slow_positions: For a two-pathway sampler, the positions along `T` of the slow pathway.
        crops: How many consecutive rows are crops of one clip.
        lost_frames: The frames that the sampler chose but that do not decode.
        damage: The damage that was found on opening, one sentence each.
        prediction: If a model ran, its `top` labels, `scores` or `embeddings`.
        save_as: What `save` writes: `"npz"` or `"jpeg"`.

    Example:
        >>> clips = vidkit.sample_clips("video.mp4", sampler=vidkit.sampler("tsm", segments=4))
        >>> clips.data.shape, clips.indices.tolist()
        ((1, 3, 4, 112, 112), [[37, 112, 187, 262]])
    """

    data: NDArray[Any]
    indices: NDArray[np.int64]
    seconds: NDArray[np.float64]
    name: str | None
    decoder: str | None
    fps: float | None = None
    frame_count: int | None = None
    normalization: Normalization = None
    slow_positions: NDArray[np.int64] | None = None
    crops: int | None = 1
    lost_frames: tuple[int, ...] = ()
    damage: tuple[str, ...] | None = ()
    prediction: Prediction | None = None
    save_as: Literal["npz", "jpeg"] = "npz"

    def __len__(self) -> int:
        return len(self.data)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.data, dtype=dtype, copy=copy)

    @property
    def slow(self) -> Self:
        """The slow pathway of `slowfast` clips, whose fast pathway is these clips themselves."""
        places = self.slow_positions
        if places is None:
            raise OptionError(
                'These clips have no slow pathway. Take them with sampler="slowfast".',
                option="sampler",
            )
        return replace(
            self,
            data=self.data.take(places, axis=self._time_axis() or 2),
            indices=self.indices[:, places],
            seconds=self.seconds[:, places],
            slow_positions=None,
            prediction=None,
        )

    def to_torch(self) -> "torch.Tensor":
        """Return `data` as a tensor that shares its memory.

        Raises:
            UnavailableError: torch is not installed.

        Example:
            >>> vidkit.sample_clips("video.mp4").to_torch().shape
            torch.Size([1, 3, 16, 112, 112])
        """
        require("torch", "to_torch()")
        import torch

        return torch.from_numpy(self.data)

    def to_transformers(self) -> dict[str, Any]:
        """Return the clips as keyword arguments for a transformers processor.

        Returns:
            `videos`, which has each clip as RGB uint8 `(T, H, W, 3)`, so that the processor scales
            it only once; `video_metadata`, with each clip's true `timestamps` in seconds; and
            `do_sample_frames=False`, since the frames are chosen already.

        Raises:
            UnavailableError: transformers is not installed.

        Example:
            >>> clips = vidkit.sample_clips("video.mp4", sampler="rate", transform=None)
            >>> clips.to_transformers()["video_metadata"][0].duration
            10.0
        """
        require("transformers", "to_transformers()")
        from vidkit.jobs.clips.metadata import ClipMetadata

        videos = [self.pixels(row) for row in range(len(self))]
        metadata = [
            ClipMetadata.of(*each, self.fps, self.frame_count)
            for each in zip(videos, self.indices, self.seconds, strict=True)
        ]
        return {"videos": videos, "video_metadata": metadata, "do_sample_frames": False}

    def pixels(self, clip: int = 0) -> Pixels:
        """Return one clip as pictures to look at, with its normalisation undone.

        Args:
            clip: The row of `data`, from 0.

        Returns:
            RGB uint8 `(T, H, W, 3)`.

        Raises:
            OptionError: The transform is a callable that did not return RGB frames.

        Example:
            >>> vidkit.sample_clips("video.mp4").pixels(0).shape
            (16, 112, 112, 3)
        """
        row = checked_position(clip, len(self), f"the {len(self)} rows of {self.name}'s clips")
        if (axis := self._time_axis()) is None:
            raise OptionError(
                f"The transform's {self.data.shape[1:]} are not RGB frames.", option="transform"
            )
        values = np.moveaxis(self.data, axis, 2)[row]
        if values.dtype == np.uint8:
            return np.ascontiguousarray(np.moveaxis(values, 0, -1))
        values = renormalized(values, have=self.normalization, want=None)
        low, high = float(values.min()), float(values.max())
        # A transform may use another range without declaring it.
        if low < -0.01 or high > 1.01:
            values = (values - low) / (high - low or 1)
        pixels: Pixels = np.moveaxis(values * 255 + 0.5, 0, -1).clip(0, 255).astype(np.uint8, "C")
        return pixels

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write an `.npz` for `vidkit.load_result`, or a folder of JPEGs if `save_as` says so.

        Args:
            path: Where to write. No extension is added, and a file that is there is replaced.
            progress: Called with the clips written and their total, for JPEGs.

        Returns:
            The path that was written.

        Example:
            >>> path = vidkit.sample_clips("video.mp4").save("clips.npz")
            >>> vidkit.load_result(path).data.shape
            (1, 3, 16, 112, 112)
        """
        if self.save_as == "jpeg":
            return self._save_frames(output_path(path), progress)
        path = npz_path(path)
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "data": self.data,
            "indices": self.indices,
            "seconds": self.seconds,
            "lost_frames": np.array(self.lost_frames, np.int64),
        }
        if self.normalization is not None:
            arrays["mean"], arrays["std"] = self.normalization
        if self.slow_positions is not None:
            arrays["slow_positions"] = self.slow_positions
        if self.prediction:
            arrays |= self.prediction.arrays()
        about = {name: getattr(self, name) for name in (*_ABOUT, "damage")}
        arrays["about"] = json.dumps(about | (self.prediction.facts() if self.prediction else {}))
        with whole(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        return path

    def facts(self) -> dict[str, Any]:
        """Return the shape, the decoder, any damage and the top labels, for a batch's manifest."""
        facts = {
            "format_version": FORMAT_VERSION,
            "shape": list(self.data.shape),
            "decoder": self.decoder,
            "damage": list(self.damage or ()),
            "lost_frame_count": len(self.lost_frames),
            "lost_frames": list(self.lost_frames[:_MOST_LOST_IN_FACTS]),
        }
        return facts | (self.prediction.facts() if self.prediction else {})

    def summary(self) -> str:
        """Return a few lines on the clips' shape, frames, damage and prediction."""
        count, length = self.indices.shape
        size = " at {1}x{0}".format(*self.data.shape[-2:]) if self._time_axis() else ""
        each = self.crops or 1
        clips = f"{count // each} clip{'' if count == each else 's'}"
        crops = f" x {each} crops" if each > 1 else ""
        values = "not normalised" if self.normalization is None else "normalised"
        lines = [
            f"{self.name or 'Saved'}: {clips}{crops} of {length} frames{size}, "
            f"from frames {self.indices.min()} to {self.indices.max()} "
            f"({self.seconds.min():.2f} to {self.seconds.max():.2f} s)",
            f"data is {self.data.dtype} {self.data.shape}, {values}"
            + (f"; read by {self.decoder}" if self.decoder else ""),
            *(f"Damage: {each}" for each in self.damage or ()),
        ]
        if self.lost_frames:
            lost = np.array2string(np.array(self.lost_frames), threshold=8, separator=", ")
            lines.append(f"Damage: frames {lost} do not decode; the nearest that do were used.")
        if self.prediction:
            lines.append(self.prediction.summary())
        return "\n".join(lines)

    def picture(self) -> "Image | None":
        """Return contact sheets of what the model sees; `None` if `data` is not RGB frames."""
        from vidkit.pictures.sheet import contact_sheet, frame_caption, spread, stacked, text_card

        if self._time_axis() is None:
            return None
        length = self.indices.shape[1]
        places = spread(length, _MOST_FRAMES_SHOWN)
        part = f", {len(places)} of its {length} frames" if len(places) < length else ""
        sheets, crops = [], self.crops or 1
        for row in spread(len(self), _MOST_CLIPS_SHOWN):
            clip, crop = divmod(row, crops)
            title = f"Clip {clip + 1} of {len(self) // crops}"
            title += f", crop {crop + 1} of {crops}" if crops > 1 else ""
            captions = [frame_caption(self.indices[row, t], self.seconds[row, t]) for t in places]
            sheet = contact_sheet(list(self.pixels(row)[places]), captions, cell_size=112)
            sheets += [text_card(title + part), sheet]
        return stacked(sheets)

    def _time_axis(self) -> int | None:
        """The axis of `data` that is time, which a callable may put before the channels."""
        length, axes = self.indices.shape[1], self.data.shape[1:-2]
        return 2 if axes == (3, length) else 1 if axes == (length, 3) else None

    def _save_frames(self, path: Path, progress: Progress | None) -> Path:
        used = {"indices": self.indices.tolist(), "seconds": self.seconds.tolist()}
        with whole(path) as scratch:
            for row, folder in enumerate(clip_folders(len(self))):
                write_frames(Path(f"{scratch}{folder}"), self.pixels(row))
                if progress:
                    progress(row + 1, len(self))
            (scratch / "clips.json").write_text(
                json.dumps({"format_version": FORMAT_VERSION} | used)
            )
        return path


def load_clips(path: Path) -> Clips | None:
    """The clips saved at `path`; `None` if the file is something else."""
    with open_npz(path, "data", FORMAT_VERSION) as saved:
        if saved is None:
            return None
        # Release 0.1.0 stored none of this.
        about = json.loads(str(saved.get("about", "{}")))
        values = [tuple(saved[name].tolist()) for name in ("mean", "std") if name in saved]
        return Clips(
            data=saved["data"],
            indices=saved["indices"],
            seconds=saved["seconds"],
            normalization=(values[0], values[1]) if values else None,
            slow_positions=saved.get("slow_positions"),
            lost_frames=tuple(saved["lost_frames"].tolist()),
            damage=None if about.get("damage") is None else tuple(about["damage"]),
            prediction=_prediction(saved, about),
            **{name: about.get(name) for name in _ABOUT},
        )


def _prediction(saved: Mapping[str, Any], about: Mapping[str, Any]) -> Prediction | None:
    if "scores" not in saved and "embeddings" not in saved:
        return None
    top = (saved[name].tolist() for name in ("top_labels", "top_scores") if name in saved)
    return Prediction(
        model=about.get("model"),
        device=about.get("device"),
        trained=bool(saved["trained"]) if "trained" in saved else None,
        scores=saved.get("scores"),
        top=tuple(zip(*top, strict=True)),
        embeddings=saved.get("embeddings"),
    )
