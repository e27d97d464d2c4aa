"""The embed job's settings, and running it."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from vidkit.errors import NoSoundError, SourceError, VidkitWarning
from vidkit.host.components import Progress
from vidkit.host.job import stage
from vidkit.host.models import Model, RunningModel
from vidkit.jobs.embed.result import Embeddings
from vidkit.jobs.embed.rows import (
    Floats,
    RowStore,
    ahead,
    clips_of,
    plan_windows,
    row_ends,
    sound_at,
)
from vidkit.jobs.models import (
    ModelJob,
    choose_model,
    located,
    started,
    warn_of_rate,
)
from vidkit.sources.entry import Entry, Readable, as_entry
from vidkit.video.job import DisplayJob
from vidkit.video.video import Video

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_BYTES_SEARCHED = 1 << 30
_FRAMES_IN_A_BATCH = {"cpu": 8, "cuda": 64}
_SOUNDS_IN_A_BATCH = {"cpu": 2, "cuda": 16}
_USUAL_CLIP_FPS = 15
_MOST_LOST_IN_FACTS = 20


class EmbedJob(ModelJob, DisplayJob):
    """Turn video into a pretrained model's features, a row for each moment."""

    name = "embed"
    output_suffix = ".npz"
    records_rows = True

    model: str = "facebook/dinov2-small"
    """A Hugging Face name, a model's folder, an ONNX file, or a name from `vidkit plugins`."""
    fps: float = Field(1, gt=0, le=1000)
    """Rows for each second of video. No frame starts two rows."""
    clip_fps: float | None = Field(None, gt=0, le=1000)
    """For a clip model: the rate of the frames within a row. Not set: the model's own, or 15."""
    sound_model: str | None = None
    """Also embed each row's sound, with a model such as facebook/wav2vec2-base-960h."""

    @field_validator("sound_model", mode="before")
    @classmethod
    def _locate_sound_model(cls, choice: object) -> object:
        return located(choice)

    @model_validator(mode="after")
    def _check_sound_model(self) -> Self:
        self._models()
        return self

    def run(self, source: Entry, *, progress: Progress | None = None) -> Embeddings:
        models, streams = self._models(), {}
        with self.open(source, progress) as video:
            running = {setting: started(model, progress) for setting, model in models.items()}
            picture_model, sound_model = running["model"], running.get("sound_model")
            share = 0.5 if sound_model else 1
            windows = self.windows(video, picture_model)
            kept, streams["rgb"] = self._embed_frames(
                video, windows, picture_model, stage(progress, 0, share)
            )
            stops, ends = (each[kept] for each in row_ends(video, windows))
            windows = windows[kept]
            if sound_model:
                streams["audio"] = self._embed_sound(
                    video, windows, sound_model, stage(progress, share, 1)
                )
            about = {
                "model": picture_model.name,
                "sound_model": sound_model.name if sound_model else None,
                **self._revisions(),
                "device": picture_model.device,
                "fps": self.fps,
                "decoder": video.decoder.name,
                "damage": list(video.info.damage),
                "lost_frame_count": len(video.lost_frames),
                "lost_frames": video.lost_frames[:_MOST_LOST_IN_FACTS],
            }
            seconds = video.info.seconds[windows[:, 0]]
            return Embeddings.of(
                source, streams, windows, seconds, about, stop_indices=stops, end_seconds=ends
            )

    @classmethod
    def load(cls, path: Path) -> Embeddings | None:
        return Embeddings.load(path)

    def trials(self) -> dict[str, Callable[[], object]]:
        return {setting: partial(self._try, setting) for setting in self._models()}

    def is_current(self, facts: Mapping[str, Any]) -> bool:
        return all(now in (None, facts.get(name)) for name, now in self._revisions().items())

    def embedded(self, entries: Sequence[Entry], result: Any) -> dict[Entry, Embeddings]:
        """Each source's embeddings, from a result or a batch's summary. Of a batch, about 1 GiB."""
        if isinstance(result, Embeddings):
            return {entries[0]: result}
        embedded, size = {}, 0
        for entry, record in result.records.rows:
            if record.output and (loaded := Embeddings.load(result.folder / record.output)):
                embedded[entry] = loaded
                if (size := size + record.output_bytes) > _MOST_BYTES_SEARCHED:
                    break
        return embedded

    def similar_sheet(self, embedded: Mapping[Entry, Embeddings]) -> "Image":
        """The middle of the first source, and the moments in all of them that are most like it."""
        from vidkit.jobs.embed.hits import unit
        from vidkit.jobs.embed.moments import best_moments, moments_sheet
        from vidkit.pictures.sheet import stacked, text_card

        rows = next(iter(embedded.values())).features
        moments = best_moments(embedded, unit(rows[len(rows) // 2]))
        title = text_card("A moment, then the most similar ones, with their cosines")
        return stacked([title, moments_sheet(self, moments)])

    def picture_model(self) -> Model:
        return self._model()

    def windows(self, video: Video, model: RunningModel) -> Any:
        """The frames of each row."""
        clip_fps = self.clip_fps or model.fps or _USUAL_CLIP_FPS
        warn_of_rate(model, clip_fps, "clip_fps")
        return plan_windows(video, self.fps, model.frames_per_clip, clip_fps)

    def _embed_frames(
        self, video: Video, windows: Any, model: RunningModel, progress: Progress
    ) -> tuple[Any, Floats]:
        """Which windows decoded, and a row for each of those."""
        if model.trained is False:
            message = f"{model.name} is untrained, so its features mean little."
            warnings.warn(message, VidkitWarning, stacklevel=2)
        size = max(1, _FRAMES_IN_A_BATCH.get(model.device, 8) // model.frames_per_clip)
        kept = np.zeros(len(windows), bool)
        with (
            RowStore(model.name) as store,
            closing(ahead(clips_of(video, windows, model), 2 * size)) as clips,
        ):
            for batch in _batches(clips, size):
                rows, inputs = zip(*batch, strict=True)
                store.add(model.embed(np.stack(inputs)), len(rows))
                kept[list(rows)] = True
                progress(rows[-1] + 1, len(windows))
            if not kept.any():
                raise SourceError(f"None of the frames chosen from {video.info.name} decodes.")
            return kept, store.rows()

    def _embed_sound(
        self, video: Video, windows: Any, model: RunningModel, progress: Progress
    ) -> Floats:
        size, done = _SOUNDS_IN_A_BATCH.get(model.device, 2), 0
        sounds = (sound_at(video, first, self.fps, model.sample_rate) for first in windows[:, 0])
        try:
            with RowStore(model.name) as store, closing(ahead(sounds, 2 * size)) as coming:
                for batch in _batches(coming, size):
                    store.add(model.embed_sound(np.stack(batch)), len(batch))
                    progress(done := done + len(batch), len(windows))
                return store.rows()
        except NoSoundError as error:
            warnings.warn(f"{error} Its audio stream has no rows.", VidkitWarning, stacklevel=2)
            return _on_silence(model)[:0]

    def _models(self) -> dict[str, Model]:
        models = {"model": self._model()}
        if self.sound_model is not None:
            options = {"device": self.device}
            models["sound_model"] = choose_model(self.sound_model, options, "sound_model")
        return models

    def _revisions(self) -> dict[str, str | None]:
        models = self._models().items()
        return {name.replace("model", "revision"): model.revision() for name, model in models}

    def _try(self, setting: str) -> None:
        model = started(self._models()[setting])
        if setting == "sound_model":
            _on_silence(model)
        else:
            blank = model.prepare(np.zeros((*model.input_size, 3), np.uint8))
            model.embed(np.stack([blank] * model.frames_per_clip, axis=1)[None])


def _on_silence(model: RunningModel) -> Floats:
    return np.asarray(model.embed_sound(np.zeros((1, model.sample_rate), np.float32)), np.float32)


def _batches(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(items, size)), [])


def embed(source: Readable, *, progress: Progress | None = None, **settings: Any) -> Embeddings:
    """Compute a pretrained model's features for one source, with each row's frame and time.

    A model that is not in Hugging Face's cache is downloaded first, with a line that says so.

    Args:
        source: A path, a URL, bytes, an open file or an `Entry`.
        progress: A function that is told `(done, total)`. It may raise to stop the work.
        **settings: Those of the `embed` job, which the reference lists. The usual ones: `model` is
            a Hugging Face name, a folder or an ONNX file; `fps` is the rows for each second of
            video (1); `sound_model` also embeds the sound; `device` is `"auto"`, `"cpu"` or
            `"cuda"`.

    Example:
        >>> result = vidkit.embed("video.mp4", model="timm/resnet18.a1_in1k", fps=0.5)
        >>> result.features.shape, result.indices.tolist()
        ((5, 512), [0, 60, 120, 180, 240])
    """
    return EmbedJob(**settings).run(as_entry(source), progress=progress)
