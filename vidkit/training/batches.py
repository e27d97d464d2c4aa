"""Making a batch of items."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from vidkit.training.transport import SMALL_BYTES, Batch, empty_batch

Item = dict[str, Any]


class _Member(Item):
    """An item that was read for a batch. A `DataLoader` gives these to `collate` by default."""


def gathered(items: Iterable[Item | None], count: int) -> list[Item | None]:
    """Take a batch's items. A worker moves each one's `data` at once to where it is sent from."""
    members: list[Item | None] = []
    rows, used = None, 0
    for item in items:
        data = item and item.get("data")
        if item and get_worker_info() and type(data) is torch.Tensor and _is_plain(data):
            rows = empty_batch(count, data) if rows is None else rows
            if (data.shape, data.dtype) == (rows.shape[1:], rows.dtype):
                item["data"], used = rows[used].copy_(data), used + 1
        members.append(item and _Member(item))
        del data  # The next item then reuses its memory.
    return members


def _is_plain(data: torch.Tensor) -> bool:
    return data.is_cpu and not data.requires_grad and data.nbytes > SMALL_BYTES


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
    if not kept:
        return None
    batch = {name: _stacked([item[name] for item in kept]) for name in kept[0]}
    return Batch(batch) if get_worker_info() else batch


def _stacked(values: list[Any]) -> Any:
    first = values[0]
    if all(type(value) is torch.Tensor for value in values):
        if _are_neighbours(values):
            return first.as_strided((len(values), *first.shape), (first.numel(), *first.stride()))
        if len(values) * first.nbytes <= SMALL_BYTES:
            return torch.stack(values)
    is_numeric = all(isinstance(value, int | float | np.generic) for value in values)
    if is_numeric and float in map(type, values):
        return torch.tensor(values, dtype=torch.float64)  # torch goes by the first, maybe an int.
    # torch would refuse an empty cell, and turn a column of lists on its side.
    return default_collate(values) if is_numeric or _holds_arrays(first) else values


def _are_neighbours(tensors: list[torch.Tensor]) -> bool:
    """Whether they are the consecutive rows of one tensor."""
    first = tensors[0]
    return first._base is not None and all(
        each._base is first._base
        and each.is_contiguous()
        and each.shape == first.shape
        and each.data_ptr() == first.data_ptr() + row * first.nbytes
        for row, each in enumerate(tensors)
    )


def _holds_arrays(value: object) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_holds_arrays, value))
    return isinstance(value, torch.Tensor | np.ndarray)


default_collate_fn_map[_Member] = lambda items, collate_fn_map: collate(items)
