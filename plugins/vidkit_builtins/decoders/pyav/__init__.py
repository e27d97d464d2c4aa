"""The `pyav` decoder."""

from pathlib import Path

from pydantic import Field

import vidkit


class PyAVDecoder(vidkit.Decoder):
    """Exact frames from any file that FFmpeg reads."""

    name = "pyav"

    threads: int = Field(0, ge=0, le=64)
    """Decoding threads; 0 takes one per core."""

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.pyav.reader import PyAVReader

        return PyAVReader(source, self.threads)
