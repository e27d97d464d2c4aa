"""One source: its `Entry`, and its bytes on disk, in memory, at a URL or in an archive."""
