"""The part of a frame that players show: QuickTime's clean aperture, and Matroska's crop.

FFmpeg reads both, but PyAV does not pass them on.
"""

import struct
from collections.abc import Iterator
from itertools import islice

from av.video.stream import VideoStream

from vidkit_builtins.decoders.pyav.convert import Layout
from vidkit_builtins.decoders.pyav.source import SourceFile

#: Left, top, width and height.
Crop = tuple[int, int, int, int]
#: Where an element's content starts and ends.
Extent = tuple[int, int]

_MOST_SIBLINGS = 256
_SAMPLE_ENTRY_BYTES = 78
_SEGMENT, _CLUSTER, _TRACKS, _TRACK, _VIDEO = 0x18538067, 0x1F43B675, 0x1654AE6B, 0xAE, 0xE0
_LEFT, _TOP, _RIGHT, _BOTTOM = 0x54CC, 0x54BB, 0x54DD, 0x54AA


def stated_crop(file: SourceFile, stream: VideoStream, layout: Layout) -> Crop | None:
    """In the upright frame; `None` if it is all of the frame, or does not lie within it."""
    container, width, height = stream.container, layout.width, layout.height
    resume, crop = file.tell(), None
    if "mov" in container.format.name:
        crop = _clean_aperture(file, stream.index, width, height)
    elif "matroska" in container.format.name:
        crop = _pixel_crop(file, container.streams.video.index(stream), width, height)
    file.seek(resume)  # FFmpeg counts on the file staying where it left it.
    if crop is None or crop == (0, 0, width, height):
        return None
    left, top, across, down = crop
    if not (0 <= left < left + across <= width and 0 <= top < top + down <= height):
        return None
    if layout.mirrored:
        left = width - left - across
    for _ in range(layout.quarter_turns):
        left, top, across, down = top, width - left - across, down, across
        width, height = height, width
    return left, top, across, down


def _clean_aperture(file: SourceFile, track: int, width: int, height: int) -> Crop | None:
    def find(name: bytes, within: Extent, skip: int = 0) -> Extent:
        found = (extent for kind, extent in _boxes(file, *within) if kind == name)
        return next(islice(found, skip, None), (0, 0))

    extent = find(b"trak", find(b"moov", (0, file.size)), track)
    for name in (b"mdia", b"minf", b"stbl", b"stsd"):
        extent = find(name, extent)
    _, (start, end) = next(_boxes(file, extent[0] + 8, extent[1]), (b"", (0, 0)))
    start, end = find(b"clap", (start + _SAMPLE_ENTRY_BYTES, end))
    if end - start < 32 or end > file.size:
        return None
    fractions = list(struct.iter_unpack(">iI", file.bytes_at(start, 32)))
    if not all(below for _, below in fractions):
        return None
    # The offsets are those of the aperture's centre from the frame's.
    across, down, right, lower = (above / below for above, below in fractions)
    left, top = (width - across) / 2 + right, (height - down) / 2 + lower
    return int(left), int(top), round(across), round(down)


def _boxes(file: SourceFile, start: int, end: int) -> Iterator[tuple[bytes, Extent]]:
    for _ in range(_MOST_SIBLINGS):
        head = file.bytes_at(start, 16) if start + 8 <= end else b""
        size, head_size = int.from_bytes(head[:4]), 8
        if size == 1:
            size, head_size = int.from_bytes(head[8:]), 16
        if size < head_size:
            return
        yield head[4:8], (start + head_size, start + size)
        start += size


def _pixel_crop(file: SourceFile, video_track: int, width: int, height: int) -> Crop | None:
    extents = [(0, file.size)]
    for name in (_SEGMENT, _TRACKS):
        found = (
            each for extent in extents for kind, each in _elements(file, *extent) if kind == name
        )
        extents = list(islice(found, 1))
    for name in (_TRACK, _VIDEO):
        extents = [
            each for extent in extents for kind, each in _elements(file, *extent) if kind == name
        ]
    if video_track >= len(extents):
        return None
    fields = dict(_elements(file, *extents[video_track]))
    places = (fields.get(name, (0, 0)) for name in (_LEFT, _TOP, _RIGHT, _BOTTOM))
    left, top, right, bottom = (
        int.from_bytes(file.bytes_at(start, min(end - start, 8))) for start, end in places
    )
    return left, top, width - left - right, height - top - bottom


def _elements(file: SourceFile, start: int, end: int) -> Iterator[tuple[int, Extent]]:
    """Matroska's elements, up to the first that holds frames."""
    for _ in range(_MOST_SIBLINGS):
        if start >= end or len(head := file.bytes_at(start, 18)) < 18:
            return
        # A number's leading zeros tell its length.
        name_end = 9 - head[0].bit_length()
        length = 9 - head[name_end].bit_length()
        name = int.from_bytes(head[:name_end])
        if name == _CLUSTER:
            return
        size = int.from_bytes(head[name_end : name_end + length]) % 2 ** (7 * length)
        start += name_end + length
        yield name, (start, start + size)
        start += size
