"""What the datasets share: epochs, labels, columns, splitting and skipping bad sources."""

import copy
import operator
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from typing import Any, Literal, Self

import torch
from pydantic import NonNegativeInt
from torch import distributed
from torch.utils.data import Dataset, get_worker_info

from vidkit.errors import FrameIndexError, OptionError, SourceError, TooShortError, VidkitWarning
from vidkit.host.options import Options
from vidkit.host.results import checked_position
from vidkit.sources.entry import Entry
from vidkit.training.batches import Item, gathered
from vidkit.training.epochs import UNSET, SharedEpoch
from vidkit.training.labels import LabelEncoder
from vidkit.training.splits import Grouping, Rows, cell_of, split_rows

OnError = Literal["raise", "skip"]

#: What `on_error` may skip. Any other error would hit every source, so it always raises.
SOURCE_ERRORS = (SourceError, TooShortError, FrameIndexError)

_MOST_EPOCHS = 2**63
# A drawn epoch stays exact as a float, which is how logs and JSON may keep it.
_DRAWN_EPOCHS = 2**53
_MOST_STAND_INS_TRIED = 1000


class _DatasetOptions(Options):
    name = "dataset"

    seed: NonNegativeInt
    on_error: OnError
    keep_columns: list[str]


class EpochDataset(Dataset[Item | None], ABC):
    """What both datasets share."""

    entries: Sequence[Entry]
    _labels: LabelEncoder

    def __init__(self, *, seed: int, on_error: OnError, keep_columns: Iterable[str]) -> None:
        kept = [keep_columns] if isinstance(keep_columns, str) else keep_columns or ()
        settings = _DatasetOptions(seed=seed, on_error=on_error, keep_columns=kept)
        self.seed, self.on_error = settings.seed, settings.on_error
        self._kept, self._epoch = settings.keep_columns, SharedEpoch()
        self._is_from_rank = False
        self._last_read: list[int] = []

    @property
    def classes(self) -> list[str] | int:
        """The classes' names, or else their count; 0 for float targets. Give it to other sets."""
        return self._labels.names or self._labels.count

    @property
    def epoch(self) -> int:
        """The epoch that was last set; 0 at first."""
        return max(self._epoch.get(), 0)

    def set_epoch(self, epoch: int) -> None:
        """Make each item depend only on the seed, this epoch and its row.

        Until this is called, every read draws afresh from torch's generator. Afterwards, call it
        before each epoch. It reaches this process's `DataLoader` workers, and no other rank.

        Args:
            epoch: A whole number from 0, or an item's `epoch` to get that item again.

        Example:
            >>> from vidkit.training import ClipDataset
            >>> dataset = ClipDataset("list.txt", sampler=vidkit.sampler("tsn", train=True))
            >>> first = dataset[0]
            >>> dataset.set_epoch(first["epoch"])
            >>> dataset[0]["indices"].equal(first["indices"])
            True
        """
        if not hasattr(epoch, "__index__") or not 0 <= int(epoch) < _MOST_EPOCHS:
            raise OptionError(f"epoch={epoch!r} must be a whole number from 0.", option="epoch")
        self._epoch.set(operator.index(epoch))

    def split(self, share: float, *, by: Grouping = None, seed: int = 0) -> tuple[Self, Self]:
        """Divide the rows into a training and a validation set, keeping each group on one side.

        Args:
            share: The validation set's share of the rows, between 0 and 1. Whole groups come as
                near to it as they can, and each side gets at least one.
            by: What a row's group is: a column's name, or a function of its `Entry`. By default it
                is the row's file, so that all stretches of one video stay together.
            seed: Chooses the groups. The order of the rows does not.

        Returns:
            Two datasets with this one's settings and classes, and its rows in order.

        Raises:
            OptionError: A row has no group, or all are in one.

        Example:
            >>> from vidkit.training import ClipDataset
            >>> train, val = ClipDataset(["video.mp4", "talk.mkv"]).split(0.5)
            >>> len(train), len(val)
            (1, 1)
        """
        rest, held = split_rows(self.entries, share, by, seed)
        return self._with_rows(rest), self._with_rows(held)

    def _with_rows(self, rows: Rows) -> Self:
        part = copy.copy(self)
        part.entries, part._epoch, part._last_read = rows, copy.copy(self._epoch), []
        return part

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _item(self, index: int) -> Item: ...

    def __getitem__(self, index: int) -> Item | None:
        return self._in_step([self._read(index)], [index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Item | None]:
        # A DataLoader prefers this method, which must not get round a subclass's own.
        if type(self).__getitem__ is not EpochDataset.__getitem__:
            return [self[index] for index in indices]
        return self._in_step(gathered(map(self._read, indices), len(indices)), indices)

    def _in_step(self, items: list[Item | None], indices: Sequence[int]) -> list[Item | None]:
        if any(items):
            self._last_read = [item["index"] for item in items if item]
        elif items and self._is_one_of_ranks():
            return self._stand_ins(indices)
        return items

    def _read(self, index: int) -> Item | None:
        index = checked_position(index, len(self), f"the dataset's {len(self)} items")
        try:
            return self._item(index) | {"index": index}
        except SOURCE_ERRORS as error:
            self._skip_or_raise(error)
            return None

    def _stand_ins(self, bad: Sequence[int]) -> list[Item | None]:
        """Other rows for a batch of bad ones: a rank that skipped a step would hang the rest."""
        after = range(bad[-1] + 1, bad[-1] + min(len(self), _MOST_STAND_INS_TRIED))
        # Rows that were asked for before are sure to be in any `Subset` around this dataset.
        rows = self._last_read or (row % len(self) for row in after)
        found = list(islice(filter(None, map(self._read, rows)), len(bad)))
        if not found:
            raise SourceError(f"Neither rows {list(bad)} nor any near them can be read.")
        keys = ", ".join(item["key"] if "key" in item else str(item["id"]) for item in found)
        message = f"A whole batch was bad. To keep the ranks in step, it was filled with {keys}."
        warnings.warn(message, VidkitWarning, stacklevel=4)
        return list(islice(cycle(found), len(bad)))

    def _is_one_of_ranks(self) -> bool:
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_world_size() > 1
        return self._is_from_rank and get_worker_info() is not None

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group.
        return vars(self) | {"_is_from_rank": self._is_one_of_ranks()}

    def _draw(self) -> int:
        """The epoch that was set, or else a new one for this read."""
        epoch = self._epoch.get()
        return int(torch.randint(_DRAWN_EPOCHS, (), device="cpu")) if epoch == UNSET else epoch

    def _check_columns(self) -> None:
        for name in self._kept:
            if not any(name in entry.columns for entry in self.entries):
                cell_of(self.entries[0], name, "keep_columns")

    def _with_columns(self, item: Item, entry: Entry) -> Item:
        for name in self._kept:
            if name in item or name == "index":
                raise OptionError(
                    f"Items have a {name!r} of their own. Rename that column, or read it from "
                    "dataset.entries[item['index']].columns.",
                    option="keep_columns",
                )
        return item | {name: entry.columns.get(name) for name in self._kept}

    def _skip_or_raise(self, error: Exception) -> None:
        if self.on_error == "skip":
            warnings.warn(f"Skipped: {error}", VidkitWarning, stacklevel=5)
            return
        hint = f'{error} To go on without such sources, set on_error="skip".'
        # A plain `for` over a dataset would take an IndexError for its end.
        kind = TooShortError if isinstance(error, TooShortError) else SourceError
        raise kind(hint) from error
