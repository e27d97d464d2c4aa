"""The built-in decoders and their options. Each imports its library only to open a source."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from pydantic import Field

import vidkit
from vidkit.support import VIDEO_SUFFIXES, usable_cores
from vidkit_builtins.decoders.frame_folders import frame_files, is_frame_folder
from vidkit_builtins.decoders.pixels import IntensityWindow

# Each thread adds a frame of latency, which outweighs its help beyond this count.
_MOST_AUTOMATIC_THREADS = 8

_USUAL_FPS = 30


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

    window: IntensityWindow = None
    """The stored values to show as black and as white, such as 0 and 4095 for 12 bits in 16."""

    scan: bool = False
    """Read all of a remote MP4 on opening, so that its frame count and damage are sure at once."""

    def scanning(self) -> Self:
        return self.model_copy(update={"scan": True})

    def patching(self) -> Self | None:
        patching = self.scanning().model_copy(update={"keep_concealed": True})
        return None if self.keep_concealed else patching

    def tone_mapping(self) -> Self:
        return self if self.window else self.model_copy(update={"tone_map": True})

    def open(self, source: Path) -> vidkit.Reader:
        return self.open_entry(vidkit.Entry(source))

    def open_entry(
        self, entry: vidkit.Entry, progress: Callable[[int, int], None] | None = None
    ) -> vidkit.Reader:
        from vidkit_builtins.decoders.pyav.reader import PyAVReader

        if not entry.name.lower().endswith(VIDEO_SUFFIXES):
            from vidkit_builtins.decoders.images import StackReader, is_stack

            # FFmpeg gives only one frame of a TIFF stack or an animated WebP, or none.
            if is_stack(entry):
                return StackReader(entry, _USUAL_FPS, self.window)
        # Frame threads spend much of their time waiting for each other.
        cores = usable_cores()
        threads = self.threads or (min(2 * cores, _MOST_AUTOMATIC_THREADS) if cores > 1 else 1)
        report = progress or (lambda done, total: None)
        return PyAVReader(
            entry,
            threads,
            report,
            scan=self.scan,
            keep_concealed=self.keep_concealed,
            tone_map=self.tone_map,
            crop=self.crop,
            window=self.window,
        )


class _CheckedDecoder(vidkit.Decoder):
    timeout_seconds: float = Field(20, gt=0)
    """How long the library may give no frame, plus 1 s per MB of the file."""

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.checked import CheckedReader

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


class ImagesDecoder(vidkit.Decoder):
    """A folder of frames in natural order, a TIFF stack or an animated WebP."""

    name = "images"

    pattern: str | None = Field(None, min_length=1)
    """Which files are the frames, such as img_*.jpg; needed if the folder holds several series."""

    fps: float = Field(_USUAL_FPS, ge=1e-6, le=1e6)
    """The frame rate. Animations have their own, and photos' EXIF times replace the default."""

    window: IntensityWindow = None
    """The stored values to show as black and as white, such as 0 and 4095 for 12 bits in 16."""

    @classmethod
    def claims(cls, source: Path) -> bool:
        if source.is_dir():
            return is_frame_folder(source)
        if source.suffix.lower() not in (".tif", ".tiff", ".webp"):
            return False
        from vidkit_builtins.decoders.images import is_stack

        return source.is_file() and is_stack(vidkit.Entry(source))

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.images import StackReader, open_folder

        if source.is_dir():
            files = frame_files(source, self.pattern)
            return open_folder(
                source.name, files, self.fps, self.window, by_exif=self.fps == _USUAL_FPS
            )
        return StackReader(vidkit.Entry(source), self.fps, self.window)

    def open_entry(
        self, entry: vidkit.Entry, progress: Callable[[int, int], None] | None = None
    ) -> vidkit.Reader:
        from vidkit_builtins.decoders.images import StackReader, is_stack, open_burst

        if photos := entry.place.photos():
            return open_burst(photos, self.fps, self.window)
        if is_stack(entry):
            return StackReader(entry, self.fps, self.window)
        return super().open_entry(entry, progress)


class NiftiDecoder(vidkit.Decoder):
    """An MRI volume (.nii or .nii.gz) whose slices are the frames."""

    name = "nifti"

    window: IntensityWindow = None
    """The intensities shown as black and as white; by default percentiles 0.1 and 99.9."""

    volume: int | None = Field(None, ge=0)
    """Which volume of a 4-D file to read, from 0."""

    fps: float = Field(30, ge=1e-6, le=1e6)
    """Slices per second, for samplers that count in time."""

    @classmethod
    def claims(cls, source: Path) -> bool:
        return source.name.lower().endswith((".nii", ".nii.gz")) and source.is_file()

    def open(self, source: Path) -> vidkit.Reader:
        from vidkit_builtins.decoders.nifti import NiftiReader

        return NiftiReader(source, window=self.window, volume=self.volume, fps=self.fps)


@vidkit.hookimpl
def vidkit_decoders() -> list[type[vidkit.Decoder]]:
    return [PyAVDecoder, OpenCVDecoder, DecordDecoder, ImagesDecoder, NiftiDecoder]
