"""A pickle as one record or a shard of them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vidkit.errors import SourceError
from vidkit_builtins.features.fields import Fields, describe
from vidkit_builtins.features.pickles.machine import read_pickle
from vidkit_builtins.features.pickles.opcodes import UnreadableError, opcodes
from vidkit_builtins.features.pickles.rebuild import as_text

_MOST_RECORDS = 100_000
# Two bytes of a pickle can repeat a whole record, and each repeat costs work and memory.
_MOST_REPEATED_BYTES = 1 << 30
_BYTES_PER_ITEM = 500


def pickled_records(path: Path, fields: Collection[str]) -> Iterator[Fields]:
    content = read_pickle(path, fields)
    if not isinstance(content, list | tuple):
        yield Fields(_as_record(content, path.name), path, position=None)
        return
    if not 0 < len(content) <= _MOST_RECORDS:
        raise SourceError(
            f"{path.name} has {len(content):,} records; a shard has 1 to {_MOST_RECORDS:,}."
        )
    allowance = path.stat().st_size + _MOST_REPEATED_BYTES
    for position, item in enumerate(content):
        allowance -= _weight(_as_record(item, f"{path.name}, record {position},"))
        if allowance < 0:
            raise SourceError(f"{path.name} repeats its data to over 1 GiB more than its size.")
    for position, item in enumerate(content):
        yield Fields(item, path, position)


def mentioned_keys(path: Path, keys: Collection[str]) -> Iterator[str]:
    """Each of `keys` as it comes in a pickle, found without building anything."""
    with suppress(OSError, EOFError, ValueError, UnreadableError), path.open("rb") as file:
        for _, argument in opcodes(file, skim=True):
            if argument and (text := as_text(argument)) and text in keys:
                yield text


def _as_record(item: object, where: str) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise SourceError(f"{where} holds {describe(item)}; a record is a dict of arrays.")
    return item


def _weight(record: dict[str, Any]) -> int:
    """The cost of loading a record, in bytes. Labels are checked one by one, and weigh more."""
    labels = record.get("label")
    items = len(labels) if isinstance(labels, list | tuple) else getattr(labels, "size", 0)
    arrays = sum(value.nbytes for value in record.values() if isinstance(value, np.ndarray))
    return arrays + (len(record) + items) * _BYTES_PER_ITEM
