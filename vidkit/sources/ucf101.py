"""UCF101's lists count labels from 1. Other tools list the same files with labels from 0."""

import fnmatch
import re
from dataclasses import replace

from vidkit.errors import OptionError, SourceError
from vidkit.sources.entry import Entry
from vidkit.sources.roots import Root
from vidkit.sources.rows import ListFile, whole_number

_NAME = re.compile(r"v_(?P<action>\w+)_g\d\d_c\d\d\.\w+")
_FIRST_CLASS = "applyeyemakeup"


def is_ucf101(file: ListFile, entries: list[Entry]) -> bool:
    """Whether the files are UCF101's, with its own numbering."""
    numbers = {}
    for entry in entries:
        name = _NAME.fullmatch(entry.key.rpartition("/")[2])
        if name and len(entry.labels) == 1 and isinstance(entry.labels[0], int):
            numbers[name["action"].lower()] = entry.labels[0]
        elif entry.labels:
            return False
    if not numbers or 0 in numbers.values():
        return False
    official = {name.lower(): number for number, name in _classes(file).items()}
    official.setdefault(_FIRST_CLASS, 1)
    if known := numbers.keys() & official.keys():
        return all(numbers[action] == official[action] for action in known)
    raise OptionError(
        f"{file.name} names UCF101's files, but no classInd.txt beside it tells how its "
        'labels count. Set layout to "ucf101" (from 1) or "videos" (from 0).',
        option="layout",
    )


def counted_from_zero(file: ListFile, entries: list[Entry]) -> list[Entry]:
    classes = _classes(file)
    renumbered = []
    for entry in entries:
        numbers = [label for label in entry.labels if isinstance(label, int) and label > 0]
        if len(numbers) < len(entry.labels):
            raise SourceError(
                f"{file.name}: {entry.key} has labels {list(entry.labels)}, but UCF101's are "
                'numbers from 1. Set layout to "videos".'
            )
        names = tuple(classes.get(number, entry.place.parts[-2]) for number in numbers)
        labels = tuple(number - 1 for number in numbers)
        renumbered.append(replace(entry, labels=labels, label_names=names))
    return renumbered


def _classes(file: ListFile) -> dict[int, str]:
    classes = {}
    beside = Root(file.place.parent() or file.root.folder)
    names = fnmatch.filter(beside.children(""), "*[cC]lass[iI]nd.txt")
    for name_of_index in sorted(names)[:1]:
        index = ListFile(beside.folder.child(name_of_index), None)
        for row in index.rows():
            written, *name = re.split(r"[\s;,]+", row.text.strip(), maxsplit=1)
            number = whole_number(written)
            if number is None or not name:
                raise index.error(row, f"{row} is not a number and a class's name.")
            classes[number] = name[0]
    return classes
