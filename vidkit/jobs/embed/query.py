"""What to search for, as a row of length 1 from the model that made the rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from vidkit.errors import OptionError, SourceError
from vidkit.host.components import Decoder, Progress
from vidkit.host.models import RunningModel
from vidkit.host.registry import claimants
from vidkit.jobs.embed.hits import unit
from vidkit.jobs.embed.job import EmbedJob
from vidkit.jobs.embed.rows import Floats
from vidkit.jobs.models import started
from vidkit.lists.find import find_sources
from vidkit.sources.entry import Entry, Readable
from vidkit.sources.places import is_readable
from vidkit.sources.places.base import LocalFile
from vidkit.sources.places.burst import Burst
from vidkit.sources.suffixes import IMAGE_SUFFIXES
from vidkit.video.frames import Frames

Like = Readable | NDArray[np.uint8] | Image.Image | Frames


def text_row(job: EmbedJob, text: str) -> Floats:
    if not text.strip():
        raise OptionError("The text is empty. Describe what to look for.", option="text")
    model = started(job.picture_model())
    if type(model).embed_text is RunningModel.embed_text:
        raise OptionError(
            f"{model.name} has no text side, so it cannot look for a sentence. Embed with a model "
            "that has one, such as google/siglip-base-patch16-224, or search by a picture.",
            option="text",
        )
    return _direction(model.embed_text([text]), model)


def like_row(job: EmbedJob, like: Like, progress: Progress | None = None) -> Floats:
    """A picture's row, or the mean of a source's."""
    if is_readable(like):
        whole = job.model_copy(update={"start_seconds": None, "end_seconds": None})
        entry = _one_source(like)
        rows = whole.run(entry, progress=progress).features
        return _direction(rows, started(job.picture_model()))
    pixels = _pixels(like)
    model = started(job.picture_model(), progress)
    clip = np.stack([model.prepare(pixels)] * model.frames_per_clip, axis=1)
    return _direction(model.embed(clip[None]), model)


def _one_source(like: Any) -> Entry:
    entry, *more = find_sources(like)
    if more:
        raise OptionError(
            f"like names {len(more) + 1:,} sources, and takes one, such as {entry.address}.",
            option="like",
        )
    entry.check()
    is_image = entry.is_local and entry.name.lower().endswith(IMAGE_SUFFIXES)
    if is_image and not claimants(Decoder, entry.path):
        # As a photo, it is read by Pillow and turned upright, as the models' own libraries do.
        return replace(entry, place=Burst(LocalFile(str(entry.path.parent)), (entry.name,)))
    return entry


def _pixels(picture: object) -> NDArray[np.uint8]:
    if isinstance(picture, Image.Image):
        picture = ImageOps.exif_transpose(picture).convert("RGB")
    pixels = np.asarray(picture.pixels if isinstance(picture, Frames) else picture)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise OptionError(
            f"like is {pixels.dtype} of shape {pixels.shape}. Give one picture as RGB uint8 "
            "(height, width, 3), a Pillow image, a path, or an Entry with a stretch.",
            option="like",
        )
    return pixels


def _direction(rows: Floats, model: RunningModel) -> Floats:
    row = unit(unit(np.asarray(rows, np.float32)).mean(axis=0))
    if not np.isfinite(row).all():
        raise SourceError(f"{model.name} gives NaN or infinity. Its weights may be broken.")
    return row
