"""Noticing that a panel's sources have changed on disk."""

import time
from collections.abc import Sequence

from vidkit.lab.settings import Settings
from vidkit.sources.entry import Entry

# A folder that takes longer to list is listed again only when the source is edited.
_QUICK_CPU_SECONDS = 0.03
_MOST_WATCHED = 1000


class Watcher:
    """Looks at local files only, since asking a server would hold up every step."""

    def __init__(self) -> None:
        self._asked = self._looking = self._quick = False
        self._key: object = None
        self._entries: list[Entry] = []
        self._stamps: dict[str, str | None] = {}

    def look_again(self) -> None:
        """Have the next drawing look at the disk."""
        self._asked = True

    def start_drawing(self) -> None:
        self._looking, self._asked = self._asked, False

    def entries(self, settings: Settings) -> list[Entry]:
        """The settings' sources. While they stay the same, so does the list object."""
        key = settings.listing()
        if key != self._key or (self._looking and self._quick):
            self._key = None  # So that a failure is met again.
            began, found = time.thread_time(), settings.entries()
            quick = time.thread_time() - began < _QUICK_CPU_SECONDS
            self._key, self._quick = key, quick and all(each.is_local for each in found)
            self._entries = self._entries if found == self._entries else found
        return self._entries

    def replaced(self, entries: Sequence[Entry]) -> bool:
        """Whether any of these differs from when it was last looked at."""
        now = {
            each.address: each.state().stamp
            for each in entries[:_MOST_WATCHED]
            if each.is_local and (self._looking or each.address not in self._stamps)
        }
        changed = any(self._stamps.get(address, stamp) != stamp for address, stamp in now.items())
        self._stamps |= now
        return changed
