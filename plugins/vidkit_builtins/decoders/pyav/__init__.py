"""The `pyav` decoder: exact frames, reached by decoding as little as is provably safe."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import Field

import vidkit
from vidkit.support import VIDEO_SUFFIXES, usable_cores
from vidkit_builtins.decoders.window import Window

# Each thread delays a frame by one more, which outweighs its help beyond this.
_MOST_AUTOMATIC_THREADS = 8


class PyAVDecoder(vidkit.Decoder):
    """Exact frames from any file that FFmpeg reads."""

    name = "pyav"

    threads: int = Field(0, ge=0, le=64)
    """Decoding threads; 0 suits the usable cores, or OMP_NUM_THREADS if that is fewer."""

    keep_concealed: bool = False
    """Return damaged frames as FFmpeg patched them up. They may show parts of other frames."""

    tone_map: bool = False
    """Turn HDR (HLG or PQ) into BT.709 SDR. Other video stays as it is."""

    crop: bool = False
    """Cut frames to the part that players show, where the file names one (info.crop)."""

    window: Window = None
    """The stored values to show as black and as white, such as 0 and 4095 for 12 bits in 16."""

    def patching(self) -> Self | None:
        return None if self.keep_concealed else self.model_copy(update={"keep_concealed": True})

    def open(self, source: Path) -> vidkit.Reader:
        return self.open_entry(vidkit.Entry(source))

    def open_entry(
        self, entry: vidkit.Entry, progress: Callable[[int, int], None] | None = None
    ) -> vidkit.Reader:
        from vidkit_builtins.decoders.pyav.reader import PyAVReader

        if not entry.name.lower().endswith(VIDEO_SUFFIXES):
            from vidkit_builtins.decoders.images import ImagesDecoder
            from vidkit_builtins.decoders.images.stack import StackReader, is_stack

            # FFmpeg would give one frame of these, or none.
            if is_stack(entry):
                return StackReader(entry, ImagesDecoder().fps, self.window)
        # Frame threads spend much of their time waiting for each other.
        cores = usable_cores()
        threads = self.threads or (min(2 * cores, _MOST_AUTOMATIC_THREADS) if cores > 1 else 1)
        look = {"tone_map": self.tone_map, "crop": self.crop, "window": self.window}
        report = progress or (lambda done, total: None)
        return PyAVReader(entry, threads, report, keep_concealed=self.keep_concealed, **look)
