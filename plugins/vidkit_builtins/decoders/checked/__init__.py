"""The `opencv` and `decord` decoders: those libraries' pixels, or an error, never a wrong frame."""

from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

import vidkit


class _CheckedDecoder(vidkit.Decoder):
    timeout_seconds: float = Field(20, gt=0)
    """How long the library may give no frame, plus 1 s per MB of the file."""

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.checked.reader import CheckedReader

        return CheckedReader(self.name, source, self.timeout_seconds)


class OpenCVDecoder(_CheckedDecoder):
    """OpenCV's own pixels, each frame checked against pyav's."""

    name = "opencv"


class DecordDecoder(_CheckedDecoder):
    """decord's own pixels, each frame checked against pyav's."""

    name = "decord"

    @classmethod
    def unavailable(cls) -> str | None:
        if find_spec("decord"):
            return None
        return "decord is not installed. Run `pip install decord`, or use the pyav decoder."
