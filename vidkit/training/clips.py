"""A dataset of clips."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch.utils.data import default_collate, get_worker_info

from vidkit.files import Source
from vidkit.host.components import Decoder, Sampler
from vidkit.host.options import Options
from vidkit.jobs.clips import ClipsJob
from vidkit.jobs.clips.assembly import Called, TransformChoice, as_transform
from vidkit.lists.find import Sources, find_sources, listing_of
from vidkit.lists.tables import Columns
from vidkit.sources.entry import Entry
from vidkit.training.dataset import EpochDataset, Item, OnError, Targets
from vidkit.video.video import Video


class ClipDataset(EpochDataset):
    """One item for each source of a list, a folder, a glob or a pack, or for each entry given.

    An item is a dict: `data` `(clips, 3, T, H, W)`, `indices` and `seconds` `(clips, T)`, `label`,
    `key` and `index`. It depends on the seed, the epoch and the row, and on nothing else.

    A callable as `transform` gets each clip as a uint8 tensor `(T, C, H, W)`, and `data` is then
    `(clips, *what it returns)`. With `sound`, an item has `sound` `(clips, channels, n)`: as long
    as its clips, or `sound_seconds`.

    `classes` is the names in order, or a count; by default it is what the sources hold. `label`
    is a class number (-1 for none), or a multi-hot vector with `multi_label`. With
    `on_error="skip"`, a bad source warns and gives `None`, which `collate` leaves out.
    """

    def __init__(
        self,
        sources: Sources,
        *,
        sampler: Sampler | str = "uniform",
        transform: TransformChoice = "r2plus1d",
        decoder: Decoder | str | None = None,
        root: Source | None = None,
        layout: str | None = None,
        columns: Columns | None = None,
        classes: int | Sequence[str] | None = None,
        multi_label: bool = False,
        seed: int = 0,
        on_error: OnError = "raise",
        sound: bool = False,
        sample_rate: int = 16_000,
        channels: int = 1,
        sound_seconds: float | None = None,
    ) -> None:
        super().__init__(seed=seed, on_error=on_error)
        self._job = ClipsJob(sampler=sampler, transform=as_transform(transform), decoder=decoder)
        hearing = Hearing(sample_rate=sample_rate, channels=channels, sound_seconds=sound_seconds)
        self._hearing = hearing if sound or sound_seconds else None
        listing = listing_of(sources)
        self.entries: Sequence[Entry] = listing or find_sources(
            sources, root=root, layout=layout, columns=columns, missing="warn"
        )
        examples = listing.label_examples() if listing else self.entries
        self._targets = Targets(examples, classes, multi_label)

    @property
    def classes(self) -> list[str] | int:
        """The classes' names or, without names, their count. Give it to a validation set."""
        return self._targets.names or self._targets.count

    def __len__(self) -> int:
        return len(self.entries)

    def _item(self, index: int) -> Item:
        if get_worker_info():
            # Workers already share out the cores; torch holds its own threads to one there too.
            os.environ["OMP_NUM_THREADS"] = "1"
        entry = self.entries[index]
        job = self._job.model_copy(update={"seed": self.seed, "epoch": self.epoch})
        with job.open(entry) as video:
            if isinstance(job.transform, Called):
                assembly = job.assembly(video, job.indices(video), 0)
                data, indices = _stacked(assembly.in_order()), assembly.indices
            else:
                clips = job.clips(video)
                data, indices = torch.from_numpy(clips.data), clips.indices
            return {
                "data": data,
                "indices": torch.from_numpy(indices),
                "seconds": torch.from_numpy(video.info.seconds[indices]),
                "label": self._targets.of(entry),
                "key": entry.key,
            } | (self._hearing.of(video, indices) if self._hearing else {})


def _stacked(clips: list[Any]) -> Any:
    if len(clips) == 1 and isinstance(clips[0], torch.Tensor):
        return clips[0].as_subclass(torch.Tensor)[None]  # No copy.
    return default_collate(clips)


class Hearing(Options):
    name = "dataset"

    sample_rate: int = Field(ge=1, le=768_000)
    channels: int = Field(ge=1, le=2)
    sound_seconds: float | None = Field(gt=0, le=3600)

    def of(self, video: Video, indices: NDArray[np.int64]) -> Item:
        """From each clip's first frame, padded with silence. It stays within the row's stretch."""
        rate, limit = self.sample_rate, video.info.span_seconds(video.stretch)[1]
        spans = [video.info.span_seconds(range(row.min(), row.max() + 1)) for row in indices]
        heard = {}
        for start, end in set(spans):
            stop = min(start + self.sound_seconds, limit) if self.sound_seconds else end
            heard[start, end] = (
                video.sound(start, stop, rate, self.channels).samples
                if start < stop
                else np.zeros((self.channels, 0), np.float32)
            )
        longest = max(each.shape[1] for each in heard.values())
        length = round(self.sound_seconds * rate) if self.sound_seconds else longest
        clips = [heard[span][:, :length] for span in spans]
        padded = np.stack([np.pad(each, [(0, 0), (0, length - each.shape[1])]) for each in clips])
        counts = torch.tensor([each.shape[1] for each in clips])
        return {"sound": torch.from_numpy(padded), "sound_samples": counts}
