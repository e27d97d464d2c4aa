"""What to do about sources that are not there."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Literal, get_args

from vidkit.errors import OptionError, SourceError, VidkitWarning, suggest
from vidkit.files import exists
from vidkit.sources.entry import Entry, State
from vidkit.sources.places.archives import Member

Missing = Literal["warn", "skip", "error", "keep"]

_MOST_NAMED = 10
_REQUESTS_AT_ONCE = 16


def remote_states(entries: Sequence[Entry]) -> dict[str, State]:
    """By address, the state of each source that is not a local file. Many are asked at once."""
    places = {entry.address: entry.place for entry in entries if not entry.is_local}
    files = list({each.archive if isinstance(each, Member) else each for each in places.values()})
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        states = dict(zip(files, pool.map(lambda each: each.state(), files), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return {
        address: each.state_within(states[each.archive])
        if isinstance(each, Member)
        else states[each]
        for address, each in places.items()
    }


def settle_missing(entries: list[Entry], missing: Missing) -> list[Entry]:
    """Report all the entries that do not exist at once, in the way that `missing` asks."""
    if missing not in get_args(Missing):
        hint = suggest(str(missing), get_args(Missing))
        raise OptionError(f"missing={missing!r} is not allowed. {hint}", option="missing")
    if missing == "keep":
        return entries
    states = remote_states(entries)
    there = [exists(e.address) if e.is_local else states[e.address].stamp for e in entries]
    absent = [each for each, is_there in zip(entries, there, strict=True) if not is_there]
    if not absent:
        return entries
    names = ", ".join(each.key for each in absent[:_MOST_NAMED])
    more = f" and {len(absent) - _MOST_NAMED} more" if len(absent) > _MOST_NAMED else ""
    message = f"{len(absent)} of {len(entries)} sources are missing: {names}{more}."
    if len(absent) == len(entries):
        message += f" The first would be {absent[0].address}. Set root to the folder they are in."
    if missing == "error":
        raise SourceError(message)
    warnings.warn(message, VidkitWarning, stacklevel=3)
    return list(compress(entries, there)) if missing == "skip" else entries
