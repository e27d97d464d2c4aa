"""One source of a dataset, and what to do about those that are not there."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.options import suggest

Missing = Literal["warn", "skip", "error", "keep"]

_MOST_NAMED = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """A source, with what its list or its folder says of it. Usable wherever a path is."""

    path: Path
    #: The path relative to the list's root or the folder given. It seeds random choices.
    key: str
    #: Numbers from 0, or names where the list or the folders give only names.
    labels: tuple[int | str, ...] = ()
    #: The labels' names, where they are known.
    label_names: tuple[str, ...] = ()
    #: The frames that the row selects, counted from 0.
    frame_range: range | None = None

    def __fspath__(self) -> str:
        return str(self.path)


def absolute(path: str | os.PathLike[str]) -> Path:
    """One spelling of a path. Links are kept, so that outputs mirror the tree as users see it."""
    expanded = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - leaves `~name.mp4` alone
    if ".." not in expanded.parts:
        return expanded
    after = len(expanded.parts) - expanded.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*expanded.parts[:after])), *expanded.parts[after:])


def exists(path: str | Path) -> bool:
    """Unlike `Path.exists`, false for a name that is too long or may not be looked up."""
    return os.path.exists(path)  # noqa: PTH110


def settle_missing(entries: list[Entry], missing: Missing) -> list[Entry]:
    """Report all the entries that do not exist at once, in the way that `missing` asks."""
    if missing not in get_args(Missing):
        hint = suggest(str(missing), get_args(Missing))
        raise OptionError(f"missing={missing!r} is not allowed. {hint}", option="missing")
    absent = [] if missing == "keep" else [each for each in entries if not exists(each.path)]
    if not absent:
        return entries
    names = ", ".join(each.key for each in absent[:_MOST_NAMED])
    more = f" and {len(absent) - _MOST_NAMED} more" if len(absent) > _MOST_NAMED else ""
    message = f"{len(absent)} of {len(entries)} sources are missing: {names}{more}."
    if len(absent) == len(entries):
        message += f" The first would be {absent[0].path}. Set root to the folder they are in."
    if missing == "error":
        raise SourceError(message)
    warnings.warn(message, VidkitWarning, stacklevel=3)
    dropped = set(absent) if missing == "skip" else set()
    return [each for each in entries if each not in dropped]
