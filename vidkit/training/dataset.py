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
)
from vidkit.host.options import Options
from vidkit.host.positions import checked_position

Item = dict[str, Any]
OnError = Literal["raise", "skip"]

#: Faults of one source. Any other would hit them all, and is never skipped.
BAD_SOURCE = (SourceError, TooShortError, FrameIndexError)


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
