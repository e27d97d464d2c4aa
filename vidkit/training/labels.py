"""From entries' labels to a model's targets."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from vidkit.errors import OptionError, suggest
from vidkit.sources.entry import Entry

_UNLABELLED = -1
_MOST_MULTI_HOT = 1_000_000


class LabelEncoder:
    """Turns labels into a class number, a multi-hot vector or, without classes, float targets."""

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
            is_fractional = not names and any(float(label) % 1 for label in labels)
            classes = 0 if is_fractional else names or max([0, *map(int, labels)]) + bool(labels)
        self.names = None if isinstance(classes, int) else _checked_names(classes)
        self.count = classes if isinstance(classes, int) else len(classes)
        if multi_label and self.count > _MOST_MULTI_HOT:
            raise OptionError(
                f"{self.count:,} classes pass the limit of {_MOST_MULTI_HOT:,} for multi_label.",
                option="classes",
            )
        self._numbers = {name: number for number, name in enumerate(self.names or ())}
        #: How many float targets a row has.
        self.width = 0 if self.count or names else max((len(e.labels) for e in entries), default=0)
        for entry in entries:
            self._values_of(entry)

    def encode(self, entry: Entry) -> torch.Tensor:
        values = self._values_of(entry)
        if self.width:
            targets = torch.tensor(values or [math.nan] * self.width, dtype=torch.float32)
            return targets if self.multi_label else targets[0]
        if not self.multi_label:
            return torch.tensor(values[0] if values else _UNLABELLED)
        hot = torch.zeros(self.count)
        hot[values] = 1
        return hot

    def _values_of(self, entry: Entry) -> list[Any]:
        count = len(entry.labels)
        if count > 1 and not self.multi_label:
            raise OptionError(
                f"{entry.key} has {count} labels. Set multi_label=True.", option="multi_label"
            )
        if not self.width:
            return [self._number(label, entry) for label in entry.labels]
        if 0 < count < self.width:
            raise OptionError(f"{entry.key} has {count} of {self.width} targets. Give it all.")
        return list(entry.labels)

    def _number(self, label: float | str, entry: Entry) -> int:
        number = self._numbers.get(label, -1) if isinstance(label, str) else label
        if 0 <= number < self.count and not number % 1:
            return int(number)
        hint = (
            "Give classes as all the names in order, as the count of numbered classes, or as 0 "
            "for labels that are measurements."
        )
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
