"""The clips job's settings, and running it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, field_validator, model_validator

from vidkit.errors import OptionError
from vidkit.host.components import Progress, Sampler, Transform
from vidkit.host.job import stage
from vidkit.host.outcomes import Records
from vidkit.host.registry import resolve
from vidkit.jobs.clips.assembly import (
    Assembly,
    CallableTransform,
    Randomness,
    checked_indices,
    stacked_clips,
)
from vidkit.jobs.clips.inference import ModelStep
from vidkit.jobs.clips.rawframes import CLASSES, FOLDER_SUFFIX, LIST, FrameList
from vidkit.jobs.clips.result import Clips, load_clips
from vidkit.sources.entry import Entry, Readable, Stretch, as_entry
from vidkit.video.job import DisplayJob
from vidkit.video.video import Video


class Sampling(DisplayJob):
    """The settings that decide the clips, and making them from a video that is already open."""

    sampler: Sampler = "uniform"  # type: ignore[assignment]
    """What chooses the frames."""
    transform: Transform = "r2plus1d"  # type: ignore[assignment]
    """What turns them into a model's input."""
    seed: int = Field(0, ge=0)
    """With the epoch and the source's name in its list or folder, decides all that is random."""
    epoch: int = Field(0, ge=0)
    """Gives the samples that a training dataset gives in that epoch."""
    frame_range: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """Sample only from this first frame up to, but not including, this last one."""

    @model_validator(mode="before")
    @classmethod
    def _take_transform(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if "transform" not in settings:
            return settings
        # `None` would give any other component's default, which here would crop.
        choice = "none" if settings["transform"] is None else settings["transform"]
        if callable(choice) and not isinstance(choice, Transform | type):
            choice = CallableTransform(function=choice)
        return settings | {"transform": choice}

    @field_validator("frame_range", mode="before")
    @classmethod
    def _take_range(cls, frames: object) -> object:
        if isinstance(frames, range):
            Stretch.checked(frames, None, None)
            return frames.start, frames.stop
        return frames

    @field_validator("frame_range")
    @classmethod
    def _check_order(cls, bounds: tuple[int, int] | None) -> tuple[int, int] | None:
        if bounds and bounds[0] >= bounds[1]:
            raise ValueError("The start must be below the stop")
        return bounds

    def stretch(self) -> Stretch:
        return Stretch.checked(self.frame_range, self.start_seconds, self.end_seconds)

    def scans(self) -> bool:
        return False

    def indices(self, video: Video) -> NDArray[np.int64]:
        """The frames `(clips, T)` that the sampler chooses. Nothing is decoded."""
        frames = video.stretch
        info = video.info.part(frames)
        chosen = self.sampler.indices(info, self._randomness(video).for_sampler())
        return video.nearest_held(checked_indices(self.sampler, chosen, info) + frames.start)

    def regions(self, video: Video, clip: int = 0) -> list[tuple[float, float, float, float]]:
        """Where the crops of one of the sampler's clips lie in the source. Nothing is decoded."""
        rng = self._randomness(video).for_clip(clip)
        return self.transform.regions(video.info.height, video.info.width, rng)

    def clips(
        self, video: Video, *, only: int | None = None, progress: Progress | None = None
    ) -> Clips:
        """All the clips, or `only` one of the sampler's, just as it is among the others."""
        indices = self.indices(video)
        if only is not None and not 0 <= only < len(indices):
            raise OptionError(f"only={only} is not among clips 0 to {len(indices) - 1}.")
        return self.assemble(
            video, indices if only is None else indices[[only]], only or 0, progress
        )

    def assemble(
        self, video: Video, indices: NDArray[np.int64], first: int, progress: Progress | None = None
    ) -> Clips:
        """Those frames, transformed as the sampler's clips are from the `first` on."""
        assembly = self.assembly(video, indices.copy(), first, progress)
        if isinstance(self.transform, CallableTransform):
            data = stacked_clips(self.transform, assembly.in_order())[:, None]
        else:
            data = assembly.data()
        crops = data.shape[1]
        used = assembly.indices.repeat(crops, axis=0)
        return Clips(
            data=data.reshape(-1, *data.shape[2:]),
            indices=used,
            seconds=video.info.seconds[used],
            name=video.info.name,
            decoder=video.decoder.name,
            normalization=self.transform.normalization(),
            slow_positions=self.sampler.slow_positions(),
            crops=crops,
            lost_frames=tuple(np.unique(indices[indices != assembly.indices]).tolist()),
            damage=video.info.damage,
            fps=video.info.fps,
            frame_count=len(video),
        )

    def assembly(
        self, video: Video, indices: NDArray[np.int64], first: int, progress: Progress | None = None
    ) -> Assembly:
        randomness = self._randomness(video)
        return Assembly(
            video,
            self.transform,
            indices,
            lambda row: randomness.for_clip(first + row),
            video.stretch,
            progress,
        )

    def _randomness(self, video: Video) -> Randomness:
        return Randomness(self.seed, self.epoch, video.entry.key, video.entry.repeat)


# Pydantic lists the last base's fields first.
class ClipsJob(ModelStep, Sampling):
    """Sample clips from a video as a model's input, and optionally run the model on them."""

    name = "clips"
    output_suffix = ".npz"
    report_files = (LIST, CLASSES)

    save_as: Literal["npz", "jpeg"] = "npz"
    """An .npz of the arrays, or folders of JPEGs as MMAction2's RawframeDataset reads them."""

    @model_validator(mode="after")
    def _check_model_input(self) -> Self:
        if self.model and isinstance(self.transform, CallableTransform):
            raise OptionError(
                "A model needs to know its input's layout and range, which a callable does not "
                "declare. Use a vidkit.Transform.",
                option="transform",
            )
        if self.model and self.save_as == "jpeg":
            raise OptionError(
                'save_as="jpeg" has no place for a model\'s output. Use "npz".', option="save_as"
            )
        return self

    def run(self, source: Entry, *, progress: Progress | None = None) -> Clips:
        decoded = 1 if self.model is None else 0.5
        with self.open(source, progress) as video:
            clips = self.clips(video, progress=stage(progress, 0, decoded))
        if self.model is None:
            return replace(clips, save_as=self.save_as)
        data = clips.data / np.float32(255) if self.transform.keeps_bytes() else clips.data
        prediction = self.predict(
            data, clips.normalization, clips.seconds, stage(progress, decoded, 1)
        )
        return replace(clips, prediction=prediction)

    @classmethod
    def load(cls, path: Path) -> Clips | None:
        return load_clips(path)

    def ending(self) -> str:
        return FOLDER_SUFFIX if self.save_as == "jpeg" else self.output_suffix

    def combine(self, folder: Path, records: Records) -> FrameList | None:
        return FrameList.of(records) if self.save_as == "jpeg" else None

    def trials(self) -> dict[str, Callable[[], object]]:
        return {"model": self._try_model} if self.model else {}


def sample_clips(source: Readable, *, key: str | None = None, **settings: Any) -> Clips:
    """Sample clips from one source, ready for a model.

    Args:
        source: A path, a URL, bytes, an open file or an `Entry`.
        key: Takes part in seeding. By default it is the entry's key, or the file's name.
        **settings: Those of the `clips` job, which the reference lists. The usual ones:
            `sampler` chooses the frames and `transform` makes them a model's input; each is a name
            or a component, and a callable as `transform` gets each clip as a uint8 tensor
            `(T, C, H, W)`; `None` gives whole frames as bytes.
            `seed` and `epoch` decide all that is random. `start_seconds` and
            `end_seconds`, or `frame_range`, choose a stretch. `model` also runs a model.

    Returns:
        `data` of the shape `(clips, 3, T, h, w)`, with each frame's number and time.

    Example:
        >>> vidkit.sample_clips("video.mp4", sampler=vidkit.sampler("uniform", clips=4)).data.shape
        (4, 3, 16, 112, 112)
    """
    for option in settings.keys() - ClipsJob.model_fields.keys():
        for kind, base in ClipsJob.component_fields().items():
            choice = settings.get(kind) or ClipsJob.model_fields[kind].default
            if not choice or (callable(choice) and not isinstance(choice, base)):
                continue
            if option in type(component := resolve(base, choice)).model_fields:
                raise OptionError(
                    f"{option} is an option of the {kind}. Pass "
                    f"{kind}=vidkit.{kind}({component.name!r}, {option}={settings[option]!r}).",
                    option=option,
                )
    entry = as_entry(source)
    return ClipsJob(**settings).run(replace(entry, key=key) if key else entry)
