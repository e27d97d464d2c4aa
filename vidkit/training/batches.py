"""Making a batch of items."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad
from torch.utils.data import default_collate

Item = dict[str, Any]


def collate(items: Sequence[Item | None]) -> Item | None:
    """Make a batch of items, as a `DataLoader`'s `collate_fn`.

    Unlike torch's default, it leaves out skipped items, pads sound with silence, and makes a list
    of any column that is not all numbers.

    Args:
        items: A dataset's items, with `None` for each that was skipped.

    Returns:
        The items' values, stacked along a new first axis; `None` if all were skipped.

    Example:
        >>> from vidkit.training import ClipDataset, collate
        >>> collate([ClipDataset("list.txt")[0], None])["data"].shape
        torch.Size([1, 1, 3, 16, 112, 112])
    """
    kept = [item for item in items if item is not None]
    if kept and "sound_samples" in kept[0]:
        longest = max(item["sound"].shape[-1] for item in kept)
        kept = [
            item | {"sound": pad(item["sound"], (0, longest - item["sound"].shape[-1]))}
            for item in kept
        ]
    return {name: _stacked([item[name] for item in kept]) for name in kept[0]} if kept else None


def _stacked(values: list[Any]) -> Any:
    """torch would refuse an empty cell, and turn a column of lists on its side."""
    is_numeric = all(isinstance(value, int | float | np.generic) for value in values)
    return default_collate(values) if is_numeric or _holds_arrays(values[0]) else values


def _holds_arrays(value: object) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_holds_arrays, value))
    return isinstance(value, torch.Tensor | np.ndarray)
