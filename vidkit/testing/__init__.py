"""Media makers and contract tests, for vidkit's own tests and for plugin authors."""

from vidkit.testing.media import numbered_video, paint_number, read_number, write_video

__all__ = ["numbered_video", "paint_number", "read_number", "write_video"]
