"""A dataset of clips."""

import os
from collections.abc import Sequence

import torch
from torch.utils.data import get_worker_info

from vidkit.files import Source
from vidkit.host.components import Decoder, Sampler, Transform
from vidkit.jobs.clips import ClipsJob
from vidkit.sources.columns import Columns
from vidkit.sources.find import Sources, find_sources
from vidkit.training.dataset import EpochDataset, Item, OnError
from vidkit.training.labels import Targets


class ClipDataset(EpochDataset):
    """One item for each source of a list, a folder or a glob, or for each entry given.

    An item is a dict: `data` `(clips, 3, T, H, W)`, `indices` and `seconds` `(clips, T)`, `label`,
    `key` and `index`. It depends on the seed, the epoch and the key, and on nothing else.

    `classes` is the names in order, or a count; by default it is what the sources hold. `label`
    is a class number (-1 for none), or a multi-hot vector with `multi_label`. With
    `on_error="skip"`, a bad source warns and gives `None`, which `collate` leaves out.
    """

    def __init__(
        self,
        sources: Sources,
        *,
        sampler: Sampler | str = "uniform",
        transform: Transform | str = "r2plus1d",
        decoder: Decoder | str | None = None,
        root: Source | None = None,
        layout: str | None = None,
        columns: Columns | None = None,
        classes: int | Sequence[str] | None = None,
        multi_label: bool = False,
        seed: int = 0,
        on_error: OnError = "raise",
    ) -> None:
        super().__init__(seed=seed, on_error=on_error)
        self._job = ClipsJob(sampler=sampler, transform=transform, decoder=decoder)
        self.entries = find_sources(
            sources, root=root, layout=layout, columns=columns, missing="warn"
        )
        self._targets = Targets(self.entries, classes, multi_label)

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
        clips = self._job.model_copy(update={"seed": self.seed, "epoch": self.epoch}).run(entry)
        return {
            "data": torch.from_numpy(clips.data),
            "indices": torch.from_numpy(clips.indices),
            "seconds": torch.from_numpy(clips.seconds),
            "label": self._targets.of(entry),
            "key": entry.key,
        }
