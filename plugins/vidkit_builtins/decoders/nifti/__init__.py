"""The `nifti` decoder."""

from pathlib import Path

from pydantic import Field

import vidkit
from vidkit_builtins.decoders.window import Window


class NiftiDecoder(vidkit.Decoder):
    """An MRI volume (.nii or .nii.gz) whose slices are the frames."""

    name = "nifti"

    window: Window = None
    """The intensities shown as black and as white; by default percentiles 0.1 and 99.9."""

    volume: int | None = Field(None, ge=0)
    """Which volume of a 4-D file to read, from 0."""

    fps: float = Field(30, ge=1e-6, le=1e6)
    """Slices per second, for samplers that count in time."""

    @classmethod
    def claims(cls, source: Path) -> bool:
        return source.name.lower().endswith((".nii", ".nii.gz")) and source.is_file()

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.nifti.reader import NiftiReader

        return NiftiReader(source, window=self.window, volume=self.volume, fps=self.fps)
