"""The `images` decoder."""

from collections.abc import Callable
from pathlib import Path

from pydantic import Field

import vidkit
from vidkit_builtins.decoders.images.folder import frame_files, is_frame_folder
from vidkit_builtins.decoders.window import Window

_USUAL_FPS = 30


class ImagesDecoder(vidkit.Decoder):
    """A folder of frames in natural order, a TIFF stack or an animated WebP."""

    name = "images"

    pattern: str | None = Field(None, min_length=1)
    """Which files are the frames, such as img_*.jpg; needed if the folder holds several series."""

    fps: float = Field(_USUAL_FPS, ge=1e-6, le=1e6)
    """The frame rate. Animations have their own, and photos' EXIF times replace the default."""

    window: Window = None
    """The stored values to show as black and as white, such as 0 and 4095 for 12 bits in 16."""

    @classmethod
    def claims(cls, source: Path) -> bool:
        if source.is_dir():
            return is_frame_folder(source)
        if source.suffix.lower() not in (".tif", ".tiff", ".webp"):
            return False
        from vidkit_builtins.decoders.images.stack import is_stack

        return source.is_file() and is_stack(vidkit.Entry(source))

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.images.exif import with_photo_times
        from vidkit_builtins.decoders.images.reader import ImagesReader
        from vidkit_builtins.decoders.images.stack import StackReader

        if source.is_dir():
            files = frame_files(source, self.pattern)
            reader = ImagesReader(source.name, files, self.fps, self.window)
            if self.fps == _USUAL_FPS:
                reader.info = with_photo_times(reader.info, files)
            return reader
        return StackReader(vidkit.Entry(source), self.fps, self.window)

    def open_entry(
        self, entry: vidkit.Entry, progress: Callable[[int, int], None] | None = None
    ) -> vidkit.Reader:
        from vidkit_builtins.decoders.images.stack import StackReader, is_stack

        if is_stack(entry):
            return StackReader(entry, self.fps, self.window)
        return super().open_entry(entry, progress)
