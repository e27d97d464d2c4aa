"""Where a container's own framing breaks. These demuxers skip such places, or stop, in silence."""

import re
import zlib
from collections.abc import Callable, Iterator

from vidkit_builtins.decoders.pyav.container import boxes
from vidkit_builtins.decoders.pyav.source import SourceFile

_BLOCK_BYTES = 2**20
_BLANK_END_BYTES = 1024
_OGG_PAGE, _LARGEST_OGG_PAGE_BYTES = b"OggS", 2**16
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def breaks_in(file: SourceFile, kind: str) -> list[int]:
    """The position at which each bad stretch begins, in a container of FFmpeg's `kind`."""
    find = _FINDERS.get(kind.partition(",")[0])
    return list(find(file)) if find else []


def is_fragmented(file: SourceFile) -> bool:
    moov = next((span for kind, *span in boxes(file, 0, file.size) if kind == b"moov"), (0, 0))
    return any(kind == b"mvex" for kind, _, _ in boxes(file, *moov))


def _in_fragments(file: SourceFile) -> Iterator[int]:
    """Each fragment lists only its own packets, and is found from the size of the one before."""
    if is_fragmented(file):
        *_, (kind, _, end) = boxes(file, 0, file.size)
        # The last box of packets may state no size, or be cut off, and yet be read.
        if end < file.size and kind != b"mfra" and file.bytes_at(end + 4, 4) != b"mdat":
            yield end


def _in_ogg(file: SourceFile) -> Iterator[int]:
    place, was_sound = 0, True
    while place < file.size:
        head = file.bytes_at(place, 27 + 255).ljust(27, b"\0")
        page = file.bytes_at(place, 27 + head[26] + sum(head[27 : 27 + head[26]]))
        # Ogg's checksum is zlib's with every bit mirrored, and without its inversions.
        mirrored = (page[:22] + bytes(4) + page[26:]).translate(_MIRRORED)
        checksum = (zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(_MIRRORED)
        is_sound = page.startswith(_OGG_PAGE) and checksum == page[22:26]
        if is_sound:
            place += len(page)
        else:
            if was_sound:
                yield place
            found = file.bytes_at(place, _LARGEST_OGG_PAGE_BYTES).find(_OGG_PAGE, 1)
            place += found if found > 0 else _LARGEST_OGG_PAGE_BYTES - len(_OGG_PAGE)
        was_sound = is_sound


def _in_asf(file: SourceFile) -> Iterator[int]:
    """Its packets have one size, and writers begin them all with the same error correction."""
    header_bytes = int.from_bytes(file.bytes_at(16, 8), "little")
    properties = file.bytes_at(0, min(header_bytes, _BLOCK_BYTES)).partition(_ASF_FILE_PROPERTIES)
    size = int.from_bytes(properties[2][76:80], "little")
    count = int.from_bytes(file.bytes_at(header_bytes + 40, 8), "little")
    start = header_bytes + 50
    if not 0 < size <= _BLOCK_BYTES or file.bytes_at(start, 1) != b"\x82":
        return
    blocks = range(start, min(start + count * size, file.size), _BLOCK_BYTES // size * size)
    firsts = b"".join(file.bytes_at(place, blocks.step)[::size] for place in blocks)
    for bad in re.finditer(rb"[^\x82]+", firsts[:count]):
        yield start + bad.start() * size - 1  # It began somewhere in the packet before.


def _blank_end(file: SourceFile) -> Iterator[int]:
    """As in a download that stopped after its space was reserved."""
    if not any(file.bytes_at(max(0, file.size - _BLANK_END_BYTES), _BLANK_END_BYTES)):
        yield file.size


_FINDERS: dict[str, Callable[[SourceFile], Iterator[int]]] = {
    "mov": _in_fragments,
    "ogg": _in_ogg,
    "asf": _in_asf,
    "flv": _blank_end,
    "mpegts": _blank_end,
    "nut": _blank_end,
}
