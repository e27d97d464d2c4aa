"""What to do about sources that are not there."""

import warnings
from typing import Literal, get_args

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.files import exists
from vidkit.host.options import suggest
from vidkit.sources.entry import Entry

Missing = Literal["warn", "skip", "error", "keep"]

_MOST_NAMED = 10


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
