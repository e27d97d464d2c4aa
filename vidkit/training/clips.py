"""The dataset of clips, with their sound."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch.utils.data import default_collate, get_worker_info

from vidkit.files import Source
from vidkit.host.components import Decoder, Sampler
from vidkit.host.options import Options
from vidkit.jobs.clips.assembly import CallableTransform, TransformChoice
from vidkit.jobs.clips.job import ClipsJob
from vidkit.lists.find import Sources, find_sources, listing_of
from vidkit.lists.tables import Columns
from vidkit.training.batches import Item
from vidkit.training.dataset import EpochDataset, OnError
from vidkit.training.labels import LabelEncoder
from vidkit.video.video import Video


class ClipDataset(EpochDataset):
    """A torch dataset that samples clips from videos, with one item for each source.

    Each read of an item draws afresh from torch's generator, until `set_epoch` is called. An item
    is a dict of:

    - `data`: the clips, `(clips, 3, T, H, W)`;
    - `indices` and `seconds`: the numbers and times of their frames, `(clips, T)`;
    - `label`: the class number, or -1 for none; with `multi_label`, a multi-hot vector; float32
        if any label is fractional;
    - `key` and `index`: the source's path within its list or folder, and its position;
    - `epoch`: with which `vidkit.sample_clips` or `set_epoch` gives these clips again;
    - with `sound`, also `sound`, `(clips, channels, n)`, and its real lengths, `sound_samples`.

    Args:
        sources: A list or a table, a folder of class folders, a glob, a pack, an archive,
            `(path, label)` pairs or entries.
        sampler: What chooses the frames: a name, or `vidkit.sampler(name, **options)`.
        transform: What resizes, crops and normalises them: a name, `vidkit.transform(...)`, or a
            callable. A callable gets each clip as a uint8 tensor `(T, C, H, W)`, and `data` is
            then `(clips, *what it returns)`. `None` gives whole frames, as bytes.
        decoder: What reads the videos. By default it is chosen to suit each one.
        as_stored: Give frames as the file stores them, without the square pixels, clean aperture
            and tone mapping that a player shows.
        root: The folder that a list's paths start from, as for `vidkit.read_list`.
        layout: The form of a list's rows, as for `vidkit.read_list`.
        columns: A table's column for each role, as for `vidkit.read_list`.
        keep_columns: The table's columns to put in each item, by name.
        classes: The class names in order, their count, or 0 for float targets. By default they are
            the sources' labels, with names in sorted order.
        multi_label: Whether a source may have several labels.
        seed: Takes part in the random sampling, crops and flips.
        on_error: `"raise"` for a missing, unreadable or too short source, or `"skip"` to warn and
            give `None`, which `collate` leaves out.
        sound: Whether to add each clip's sound, from its first frame to the end of its last.
        sample_rate: The sound's samples a second.
        channels: The sound's channels, 1 or 2.
        sound_seconds: A fixed length for each clip's sound. It implies `sound`.

    Attributes:
        entries (Sequence[Entry]): Each item's source.

    Raises:
        OptionError: A setting is invalid, or a label does not fit `classes` or `multi_label`.

    Example:
        >>> from vidkit.training import ClipDataset
        >>> item = ClipDataset("list.txt", sampler=vidkit.sampler("tsn", segments=4))[0]
        >>> item["data"].shape, int(item["label"])
        (torch.Size([1, 3, 4, 112, 112]), 3)
    """

    def __init__(
        self,
        sources: Sources,
        *,
        sampler: Sampler | str = "uniform",
        transform: TransformChoice = "r2plus1d",
        decoder: Decoder | str | None = None,
        as_stored: bool = False,
        root: Source | None = None,
        layout: str | None = None,
        columns: Columns | None = None,
        keep_columns: Iterable[str] = (),
        classes: int | Sequence[str] | None = None,
        multi_label: bool = False,
        seed: int = 0,
        on_error: OnError = "raise",
        sound: bool = False,
        sample_rate: int = 16_000,
        channels: int = 1,
        sound_seconds: float | None = None,
    ) -> None:
        super().__init__(seed=seed, on_error=on_error, keep_columns=keep_columns)
        self._job = ClipsJob(
            sampler=sampler, transform=transform, decoder=decoder, as_stored=as_stored
        )
        sound_options = _SoundOptions(
            sample_rate=sample_rate, channels=channels, sound_seconds=sound_seconds
        )
        self._sound = sound_options if sound or sound_seconds else None
        listing = listing_of(sources)
        self.entries = listing or find_sources(
            sources, root=root, layout=layout, columns=columns, missing="warn"
        )
        examples = listing.label_examples() if listing else self.entries
        self._labels = LabelEncoder(examples, classes, multi_label)
        self._check_columns()

    def __len__(self) -> int:
        return len(self.entries)

    def _item(self, index: int) -> Item:
        if get_worker_info():
            # Decode on one thread in a worker, as torch computes on one: workers fill the cores.
            os.environ["OMP_NUM_THREADS"] = "1"
        entry = self.entries[index]
        job = self._job.model_copy(update={"seed": self.seed, "epoch": self._draw()})
        with job.open(entry) as video:
            if isinstance(job.transform, CallableTransform):
                assembly = job.assembly(video, job.indices(video), 0)
                data, indices = _stacked(assembly.in_order()), assembly.indices
            else:
                clips = job.clips(video)
                data, indices = torch.from_numpy(clips.data), clips.indices
            item = {
                "data": data,
                "indices": torch.from_numpy(indices),
                "seconds": torch.from_numpy(video.info.seconds[indices]),
                "label": self._labels.encode(entry),
                "key": entry.key,
                "epoch": job.epoch,
            } | (self._sound.read(video, indices) if self._sound else {})
        return self._with_columns(item, entry)


def _stacked(clips: list[Any]) -> Any:
    if len(clips) == 1 and isinstance(clips[0], torch.Tensor):
        return clips[0].as_subclass(torch.Tensor)[None]  # No copy.
    return default_collate(clips)


class _SoundOptions(Options):
    name = "dataset"

    sample_rate: int = Field(ge=1, le=768_000)
    channels: int = Field(ge=1, le=2)
    sound_seconds: float | None = Field(gt=0, le=3600)

    def read(self, video: Video, indices: NDArray[np.int64]) -> Item:
        """Each clip's sound from its first frame on, within the stretch and padded with silence."""
        rate, limit = self.sample_rate, video.info.span_seconds(video.stretch)[1]
        spans = [video.info.span_seconds(range(row.min(), row.max() + 1)) for row in indices]
        samples = {}
        for start, end in set(spans):
            stop = min(start + self.sound_seconds, limit) if self.sound_seconds else end
            samples[start, end] = (
                video.sound(start, stop, rate, self.channels).samples
                if start < stop
                else np.zeros((self.channels, 0), np.float32)
            )
        longest = max(each.shape[1] for each in samples.values())
        length = round(self.sound_seconds * rate) if self.sound_seconds else longest
        clips = [samples[span][:, :length] for span in spans]
        padded = np.stack([np.pad(each, [(0, 0), (0, length - each.shape[1])]) for each in clips])
        counts = torch.tensor([each.shape[1] for each in clips])
        return {"sound": torch.from_numpy(padded), "sound_samples": counts}
