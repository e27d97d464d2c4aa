"""Checking the position or the slice that a caller takes of a result."""

import operator
from typing import Any

from vidkit.errors import VidkitError


class PositionError(VidkitError, IndexError):
    """A position or a slice selects nothing of a result."""


def checked_position(key: Any, count: int, among: str) -> int:
    """`key` as a place from 0. `among` names the items with their count, for the error."""
    try:
        return range(count)[operator.index(key)]
    except (IndexError, TypeError):
        remedy = f" Give a whole number from 0 to {count - 1}." if count else ""
        raise PositionError(f"{key!r:.200} selects none of {among}.{remedy}") from None


def checked_slice(key: slice, among: str) -> slice:
    try:
        key.indices(0)
    except (TypeError, ValueError):
        raise PositionError(
            f"{key!r:.200} selects none of {among}. "
            "A slice takes whole numbers, and a step other than 0."
        ) from None
    return key
