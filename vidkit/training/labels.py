"""From a list's labels, which are numbers or names, to a model's targets."""

from collections.abc import Sequence

import torch

from vidkit.errors import OptionError
from vidkit.host.options import suggest
from vidkit.sources.entry import Entry

UNLABELLED = -1
_MOST_MULTI_HOT = 1_000_000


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
