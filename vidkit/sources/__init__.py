"""From what users name (files, folders, globs and lists) to single sources."""

from vidkit.sources.entry import Entry
from vidkit.sources.find import Sources, find_sources, is_single
from vidkit.sources.lists import read_list

__all__ = ["Entry", "Sources", "find_sources", "is_single", "read_list"]
