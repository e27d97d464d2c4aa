"""The clips job's settings, and running it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, field_validator

from vidkit.errors import FrameIndexError, OptionError
from vidkit.files import Source
from vidkit.host.components import Decoder, Progress, Sampler, Transform
from vidkit.host.job import DecoderField, Job, SamplerField, TransformField, stage
from vidkit.host.registry import resolve
from vidkit.jobs.clips.assembly import Assembly
from vidkit.jobs.clips.checks import checked_indices
from vidkit.jobs.clips.model.step import ModelStep
from vidkit.jobs.clips.randomness import Randomness
from vidkit.jobs.clips.result import Clips
from vidkit.video.info import VideoInfo
from vidkit.video.video import Video


class Sampling(Job):
    """The settings that decide the clips, and making them from a video that is already open."""

    decoder: DecoderField | None = None
    """What reads the source. By default it is chosen to suit it."""
    sampler: SamplerField = "uniform"  # type: ignore[assignment]
    """What chooses the frames."""
    transform: TransformField = "r2plus1d"  # type: ignore[assignment]
    """What turns them into a model's input."""
    seed: int = Field(0, ge=0)
    """With the epoch and the source's name in its list or folder, decides all that is random."""
    epoch: int = Field(0, ge=0)
    """Gives the samples that a training dataset gives in that epoch."""
    frame_range: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """Sample only from this first frame up to, but not including, this last one."""

    @field_validator("frame_range")
    @classmethod
    def _check_order(cls, bounds: tuple[int, int] | None) -> tuple[int, int] | None:
        if bounds and bounds[0] >= bounds[1]:
            raise ValueError("The start must be below the stop")
        return bounds

    def indices(self, video: Video, *, key: str | None = None) -> NDArray[np.int64]:
        """The frames `(clips, T)` that the sampler chooses. Nothing is decoded."""
        frames = self._frames(video)
        info = _part_of(video.info, frames)
        chosen = self.sampler.indices(info, self._randomness(video, key).for_sampler())
        return checked_indices(self.sampler, chosen, info) + frames.start

    def regions(
        self, video: Video, clip: int = 0, *, key: str | None = None
    ) -> list[tuple[float, float, float, float]]:
        """Where the crops of one of the sampler's clips lie in the source. Nothing is decoded."""
        rng = self._randomness(video, key).for_clip(clip)
        return self.transform.regions(video.info.height, video.info.width, rng)

    def clips(
        self,
        video: Video,
        *,
        key: str | None = None,
        only: int | None = None,
        progress: Progress | None = None,
    ) -> Clips:
        """All the clips, or `only` one of the sampler's, just as it is among the others."""
        indices, first = self.indices(video, key=key), only or 0
        if only is not None:
            if not 0 <= only < len(indices):
                raise OptionError(f"only={only} is not among clips 0 to {len(indices) - 1}.")
            indices = indices[[only]]
        randomness = self._randomness(video, key)
        assembly = Assembly(
            video,
            self.transform,
            indices,
            lambda row: randomness.for_clip(first + row),
            self._frames(video),
            progress,
        )
        data, lost = assembly.run()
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
            lost_frames=tuple(lost),
            damage=video.info.damage,
        )

    def _randomness(self, video: Video, key: str | None) -> Randomness:
        return Randomness(self.seed, self.epoch, str(key or video.path.name))

    def _frames(self, video: Video) -> range:
        frames = range(*self.frame_range or (len(video),))
        if frames.stop > len(video):
            raise FrameIndexError(
                f"Frames {frames.start} to {frames.stop - 1} were asked of {video.info.name}, "
                f"which has frames 0 to {len(video) - 1}. Correct frame_range, or the list's row."
            )
        return frames


# Pydantic lists the last base's fields first.
class ClipsJob(ModelStep, Sampling):
    """Sample clips from a video as a model's input, and optionally run the model on them."""

    name = "clips"
    output_suffix = ".npz"

    def run(
        self, source: Source, *, key: str | None = None, progress: Progress | None = None
    ) -> Clips:
        decoded = 1 if self.model is None else 0.5
        with Video(source, self.decoder) as video:
            clips = self.clips(video, key=key, progress=stage(progress, 0, decoded))
        if self.model is None:
            return clips
        prediction = self.predict(clips.data, clips.normalization, stage(progress, decoded, 1))
        return replace(clips, prediction=prediction)

    def trials(self) -> dict[str, Callable[[], object]]:
        return {"model": self._try_model} if self.model else {}


def sample_clips(
    source: Source,
    *,
    sampler: Sampler | str = "uniform",
    transform: Transform | str = "r2plus1d",
    decoder: Decoder | str | None = None,
    seed: int = 0,
    key: str | None = None,
    **settings: Any,
) -> Clips:
    """Clips from one source, ready for a model.

    `key` is the source's path within its list or folder (default: its name), which takes part in
    seeding. Further `settings` are those of `ClipsJob`, such as `epoch` and `model`.
    """
    components = {"sampler": resolve(Sampler, sampler), "transform": resolve(Transform, transform)}
    for kind, component in components.items():
        for option in settings.keys() - ClipsJob.model_fields.keys():
            if option in type(component).model_fields:
                raise OptionError(
                    f"{option} is an option of the {kind}. Pass "
                    f"{kind}=vidkit.{kind}({component.name!r}, {option}={settings[option]!r}).",
                    option=option,
                )
    return ClipsJob(decoder=decoder, seed=seed, **components, **settings).run(source, key=key)


def _part_of(info: VideoInfo, frames: range) -> VideoInfo:
    """Those frames, described as a video of their own."""
    if len(frames) == info.frame_count:
        return info
    start, stop = frames.start, frames.stop
    end = info.seconds[stop] if stop < info.frame_count else info.duration_seconds
    duration = float(end - info.seconds[start])
    keyframes = info.keyframes
    if keyframes is not None:
        keyframes = keyframes[(keyframes >= start) & (keyframes < stop)] - start
    return replace(
        info,
        name=f"{info.name} (frames {start} to {stop - 1})",
        frame_count=len(frames),
        # At a constant rate, dividing anew would only add rounding error.
        fps=len(frames) / duration if info.variable_rate and duration > 0 else info.fps,
        seconds=info.seconds[start:stop] - info.seconds[start],
        keyframes=keyframes,
    )
