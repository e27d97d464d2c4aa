"""When photos were taken."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

import vidkit
from vidkit_builtins.decoders.images.pillow import DAMAGE


def with_photo_times(info: vidkit.VideoInfo, files: Sequence[Path]) -> vidkit.VideoInfo:
    """`info` with the files' EXIF times, if they have times that run forwards."""
    if (first := _taken(files[0])) is None:
        return info
    info = replace(info, header=info.header | {"start_time": first.isoformat()})
    # A photo without a time, such as a damaged one, follows the one before it.
    taken = [first]
    for file in files[1:]:
        taken.append(_taken(file) or taken[-1])
    seconds = np.array([(each - first).total_seconds() for each in taken])
    if seconds[-1] <= 0 or (np.diff(seconds) < 0).any():
        return info
    # The clock counts whole seconds, over which the photos of a burst are spread.
    starts, stops = seconds.searchsorted(seconds), seconds.searchsorted(seconds, "right")
    seconds += (np.arange(len(seconds)) - starts) / (stops - starts)
    duration = seconds[-1] + np.median(np.diff(seconds))
    return replace(info, seconds=seconds, fps=float(len(files) / duration))


def _taken(file: Path) -> datetime | None:
    try:
        with Image.open(file, formats=("JPEG", "TIFF", "WEBP")) as image:
            exif = image.getexif()
            original = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
            text = str(original or exif.get(ExifTags.Base.DateTime))
            return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S")
    except (*DAMAGE, ValueError, Image.DecompressionBombError):
        return None
