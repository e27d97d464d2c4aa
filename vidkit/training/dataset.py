"""What both datasets share: epochs, and what a bad source costs."""

import operator
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import torch
from pydantic import NonNegativeInt
from torch.nn.functional import pad
from torch.utils.data import Dataset, default_collate

from vidkit.errors import (
    FrameIndexError,
    OptionError,
    SourceError,
    TooShortError,
    VidkitWarning,
    suggest,
)
from vidkit.host.options import Options
from vidkit.host.results import checked_position
from vidkit.sources.entry import Entry

Item = dict[str, Any]
OnError = Literal["raise", "skip"]

#: Faults of one source. Any other would hit them all, and is never skipped.
BAD_SOURCE = (SourceError, TooShortError, FrameIndexError)

UNLABELLED = -1
_MOST_MULTI_HOT = 1_000_000


class _Settings(Options):
    name = "dataset"

    seed: NonNegativeInt
    on_error: OnError


class EpochDataset(Dataset[Item | None], ABC):
    def __init__(self, *, seed: int, on_error: OnError) -> None:
        settings = _Settings(seed=seed, on_error=on_error)
        self.seed, self.on_error = settings.seed, settings.on_error
        self._epoch = torch.zeros((), dtype=torch.int64)
        self._share_epoch()

    @property
    def epoch(self) -> int:
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Sample afresh. Call it before each epoch's loop; persistent workers see it too."""
        if not hasattr(epoch, "__index__") or not 0 <= epoch < 2**63:
            raise OptionError(f"epoch={epoch!r} must be a whole number from 0.", option="epoch")
        self._epoch.fill_(operator.index(epoch))

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _item(self, index: int) -> Item: ...

    def __getitem__(self, index: int) -> Item | None:
        index = checked_position(index, len(self), f"the dataset's {len(self)} items")
        try:
            return self._item(index) | {"index": index}
        except BAD_SOURCE as error:
            self._skip_or_raise(error)
            return None

    def _skip_or_raise(self, error: Exception) -> None:
        if self.on_error == "skip":
            warnings.warn(f"Skipped: {error}", VidkitWarning, stacklevel=3)
            return
        hint = f'{error} To go on without such sources, set on_error="skip".'
        # A plain `for` over a dataset would take an IndexError for its end.
        kind = TooShortError if isinstance(error, TooShortError) else SourceError
        raise kind(hint) from error

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_epoch()

    def _share_epoch(self) -> None:
        # Persistent workers keep their copy of the dataset, so only shared memory reaches them.
        self._epoch.share_memory_()  # type: ignore[no-untyped-call]


def collate(items: Sequence[Item | None]) -> Item | None:
    """A `collate_fn` that pads sound and leaves out skipped items. `None` if all were skipped."""
    kept = [item for item in items if item is not None]
    if kept and "sound_samples" in kept[0]:
        longest = max(item["sound"].shape[-1] for item in kept)
        kept = [
            item | {"sound": pad(item["sound"], (0, longest - item["sound"].shape[-1]))}
            for item in kept
        ]
    return default_collate(kept) if kept else None


class Targets:
    def __init__(
        self, entries: Sequence[Entry], classes: int | Sequence[str] | None, multi_label: bool
    ) -> None:
        self.multi_label = multi_label
        labels = {label for entry in entries for label in entry.labels}
        names = sorted(label for label in labels if isinstance(label, str))
        if classes is None and 0 < len(names) < len(labels):
            raise OptionError(
                "Some labels are names and some are numbers. Give classes, the names in order.",
                option="classes",
            )
        if classes is None:
            classes = names or max(map(int, labels), default=-1) + 1
        self.names = None if isinstance(classes, int) else _checked_names(classes)
        self.count = classes if isinstance(classes, int) else len(classes)
        if multi_label and self.count > _MOST_MULTI_HOT:
            raise OptionError(
                f"{self.count:,} classes pass the limit of {_MOST_MULTI_HOT:,} for multi_label.",
                option="classes",
            )
        self._numbers = {name: number for number, name in enumerate(self.names or ())}
        for entry in entries:
            self._numbers_of(entry)

    def of(self, entry: Entry) -> torch.Tensor:
        numbers = self._numbers_of(entry)
        if not self.multi_label:
            return torch.tensor(numbers[0] if numbers else UNLABELLED)
        hot = torch.zeros(self.count)
        hot[numbers] = 1
        return hot

    def _numbers_of(self, entry: Entry) -> list[int]:
        if len(entry.labels) > 1 and not self.multi_label:
            raise OptionError(
                f"{entry.key} has {len(entry.labels)} labels. Set multi_label=True.",
                option="multi_label",
            )
        return [self._number(label, entry) for label in entry.labels]

    def _number(self, label: int | str, entry: Entry) -> int:
        number = self._numbers.get(label, -1) if isinstance(label, str) else label
        if 0 <= number < self.count:
            return number
        hint = "Give classes as all the names, in order, or for numbered labels as their count."
        if isinstance(label, str) and self.names:
            hint = f"{suggest(label, self.names):.200}"
        raise OptionError(
            f"{entry.key} has the label {label!r}, which is not among the {self.count} classes. "
            + hint,
            option="classes",
        )


def _checked_names(classes: object) -> list[str]:
    if isinstance(classes, Sequence) and not isinstance(classes, str):
        names = list(classes)
        if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
            return names
    raise OptionError(
        f"classes={classes!r:.200} must be a count, or a list of distinct names.", option="classes"
    )
