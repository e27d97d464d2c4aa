"""The `images` decoder."""

from pathlib import Path

from pydantic import Field

import vidkit
from vidkit_builtins.decoders.images.folder import frame_files, is_frame_folder


class ImagesDecoder(vidkit.Decoder):
    """A folder of frames, in natural order."""

    name = "images"

    pattern: str | None = Field(None, min_length=1)
    """Which files are the frames, such as img_*.jpg; needed if the folder holds several series."""

    fps: float = Field(30, ge=1e-6, le=1e6)
    """The frame rate, which image files do not record."""

    @classmethod
    def claims(cls, source: Path) -> bool:
        return source.is_dir() and is_frame_folder(source)

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.images.reader import ImagesReader

        return ImagesReader(source.name, frame_files(source, self.pattern), self.fps)
