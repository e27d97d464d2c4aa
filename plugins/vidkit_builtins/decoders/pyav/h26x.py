"""H.264 and HEVC headers, parsed as far as the picture order count."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from vidkit_builtins.decoders.pyav.bitstream import (
    BLANK,
    BROKEN,
    DISPOSABLE,
    ENTRY_POINT,
    NO_PICTURE,
    SECOND_FIELD,
    BadHeaderError,
    BitReader,
    HeaderReader,
    NeedsDecodingError,
    check_not_blanked,
)

# NAL units, which both codecs use
# --------------------------------

_START_CODE = re.compile(b"\0\0\1")
#: Enough of a slice to hold the fields that are read from its header.
_SLICE_HEAD_BYTES = 24


def unescape(unit: bytes) -> bytes:
    """Remove a NAL unit's emulation prevention bytes."""
    return unit.replace(b"\0\0\3", b"\0\0")


def _sized_units(data: bytes, size_bytes: int) -> list[bytes]:
    """Split NAL units that each follow their length, as in MP4 and Matroska."""
    units, start, total = [], size_bytes, len(data)
    while start < total:
        end = start + int.from_bytes(data[start - size_bytes : start])
        if end > total:
            raise BadHeaderError
        if end > start:
            units.append(data[start:end])
        start = end + size_bytes
    return units


def _counted_units(data: bytes, start: int, count: int) -> tuple[list[bytes], int]:
    """Return `count` NAL units from an avcC or hvcC record, and the position after them."""
    units = []
    for _ in range(count):
        end = start + 2 + int.from_bytes(data[start : start + 2])
        units.append(data[start + 2 : end])
        start = end
    return units, start


class NalReader(HeaderReader):
    """Splits packets into NAL units, and unwraps picture order counts."""

    #: The length of a unit's own header.
    header_bytes: int

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        #: The width of each unit's length field; 0 where units follow start codes.
        self.size_bytes = 0
        #: Whether a unit has ended the sequence in a way that affects later pictures.
        self.has_ended = False
        self._anchor: int | None = None
        self._keys: set[int] = set()

    def is_slice(self, first_byte: int) -> bool:
        raise NotImplementedError

    def is_metadata(self, first_byte: int) -> bool:
        """Return whether such a unit is a delimiter, an SEI message or filler."""
        raise NotImplementedError

    def is_repeated(self, key: int, *, is_entry: bool) -> bool:
        """Note an order key and return whether it was seen before, as after a lost keyframe."""
        is_known = key in self._keys
        if is_entry:
            self._keys.clear()
        self._keys.add(key)
        return is_known

    def reset(self) -> None:
        super().reset()
        self._anchor = None

    def units(self, data: bytes) -> list[bytes]:
        size_bytes = self.size_bytes
        units = _sized_units(data, size_bytes) if size_bytes else list(self._delimited_units(data))
        if BLANK in data:
            for unit in units:
                if self.is_slice(unit[0]):
                    check_not_blanked(unit)
        return units

    def _delimited_units(self, data: bytes) -> Iterator[bytes]:
        # Everything from the first slice on is one unit: only that slice's header is read.
        code = _START_CODE.search(data)
        while code and (start := code.end()) < len(data):
            if self.is_slice(data[start]):
                yield data[start:]
                # A unit that ends the sequence is only a header, so it is in the last bytes.
                if last := _START_CODE.search(data, max(start, len(data) - 6)):
                    yield from filter(len, [data[last.end() :]])
                return
            code = _START_CODE.search(data, start)
            if unit := data[start : code.start() if code else None].rstrip(b"\0"):
                yield unit

    def order_key(self, low_bits: int, width: int, *, is_anchor: bool) -> int:
        """Unwrap a picture order count: the value nearest the last anchor with those low bits."""
        count = low_bits
        if self._anchor is not None:
            half = 1 << width - 1
            count = self._anchor + half - (self._anchor + half - low_bits) % (2 * half)
        if is_anchor:
            self._anchor = count
        return self._period + (1 << 32) + count


# H.264 (ITU-T H.264, 7.3)
# ------------------------

_H264_SLICE, _H264_IDR, _H264_SEI, _H264_SPS, _H264_PPS = 1, 5, 6, 7, 8
_LAST_KIND_WITHOUT_PICTURE = 13
_H264_METADATA = (_H264_SEI, 9, 12)
_P_SLICE, _B_SLICE, _I_SLICE, _SP_SLICE = 0, 1, 2, 3
_END_OF_REORDERING, _RESET = 3, 5
#: How many operands each memory management operation has.
_OPERANDS = {1: 1, 2: 1, 3: 2, 4: 1, 6: 1}
_LONGEST_SLICE_HEADER_BYTES = 1024
_USER_DATA, _RECOVERY_POINT = 5, 6
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class _H264Sps(NamedTuple):
    """What is needed of a sequence parameter set. `number_bits` is the width of frame_num."""

    separate_planes: bool
    has_chroma: bool
    number_bits: int
    order_type: int
    order_bits: int
    gaps_allowed: bool
    frames_only: bool


class _H264Pps(NamedTuple):
    """What is needed of a picture parameter set."""

    sequence: int
    has_bottom_order: bool
    references: tuple[int, int]
    #: Whether P-slices and B-slices carry tables of weights.
    weighted: tuple[bool, bool]
    has_redundancy: bool


class H264(NalReader):
    header_bytes = 1

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self.sequences: dict[int, _H264Sps] = {}
        self.pictures: dict[int, _H264Pps] = {}
        self._last_number: int | None = None
        self._last_reference = b""
        #: The frame_num and parity of a field whose other half has not come yet.
        self._open_field: tuple[int, int] | None = None
        #: Whether the packet has a recovery point that takes effect at once, and is exact.
        self._recovers = self._is_exact = False
        with suppress(BadHeaderError, IndexError):
            if extradata[0] == 1:
                self.size_bytes = extradata[4] % 4 + 1
                units, end = _counted_units(extradata, 6, extradata[5] % 32)
                units += _counted_units(extradata, end + 1, extradata[end])[0]
            else:
                units = self.units(extradata)
            for unit in units:
                self._read_non_slice(unit)

    def is_slice(self, first_byte: int) -> bool:
        return first_byte & 31 in (_H264_SLICE, _H264_IDR)

    def is_metadata(self, first_byte: int) -> bool:
        return first_byte & 0x9F in _H264_METADATA

    def reset(self) -> None:
        super().reset()
        self._last_number = None

    def read(self, packet: bytes) -> tuple[int, int]:
        self._recovers = False
        picture = None
        units = self.units(packet)
        for unit in units:
            if unit[0] & 31 not in (_H264_SLICE, _H264_IDR):
                self._read_non_slice(unit)
            elif picture is None:
                picture = self._read_slice(unit)
            # A slice at macroblock 0 begins a second picture.
            elif unit[1] & 0x80 and not self._read_slice(unit)[0] & SECOND_FIELD:
                raise NeedsDecodingError
        if picture:
            return picture
        if units and all(
            _H264_SEI <= unit[0] & 0x9F <= _LAST_KIND_WITHOUT_PICTURE for unit in units
        ):
            return NO_PICTURE | DISPOSABLE, 0
        raise BadHeaderError

    def _slice_head(
        self, unit: bytes, length: int
    ) -> tuple[BitReader, int, _H264Pps, _H264Sps, int, int | None]:
        """Parse a slice header up to its order count.

        Return the remaining bits, the slice type, the PPS, the SPS, frame_num, and the parity if
        the picture is a field.
        """
        bits = BitReader(unescape(unit[1:length]))
        bits.golomb()  # first macroblock
        kind = bits.golomb() % 5
        picture = self.pictures.get(bits.golomb())
        if picture is None or picture.sequence not in self.sequences or unit[0] & 0x80:
            raise BadHeaderError
        sequence = self.sequences[picture.sequence]
        if sequence.order_type == 1:
            raise NeedsDecodingError  # a rare way to count
        if sequence.separate_planes:
            bits.take(2)
        number = bits.take(sequence.number_bits)
        parity = bits.take(1) if not sequence.frames_only and bits.take(1) else None
        return bits, kind, picture, sequence, number, parity

    def _read_slice(self, unit: bytes) -> tuple[int, int]:
        is_idr, is_reference = unit[0] & 31 == _H264_IDR, bool(unit[0] & 0x60)
        bits, kind, _, sequence, number, parity = self._slice_head(unit, _SLICE_HEAD_BYTES)
        if is_idr:
            bits.golomb()  # the IDR's id
            self.reset()
        count = bits.take(sequence.order_bits)
        key = self._key(count, sequence, is_reference=is_reference)
        if self._open_field:
            (first_number, first_parity), self._open_field = self._open_field, None
            if is_idr or (number, parity) != (first_number, 1 - first_parity):
                raise NeedsDecodingError  # a field without its other half
            return NO_PICTURE | SECOND_FIELD, key

        flags = 0 if is_reference else DISPOSABLE
        recovers = kind == _I_SLICE and self._recovers
        if is_idr or (recovers and self._is_exact):
            flags |= ENTRY_POINT
        if parity is not None:
            if recovers and not flags & ENTRY_POINT:
                raise NeedsDecodingError  # Only decoding tells whether it serves as a keyframe.
            self._open_field, flags = (number, parity), flags & ~DISPOSABLE
        is_repeated = self.is_repeated(key, is_entry=bool(flags & ENTRY_POINT))
        if is_repeated or self._follows_gap(number, sequence):
            if flags & ENTRY_POINT:
                raise NeedsDecodingError  # a splice: its leading frames may or may not be shown
            if not self._was_reset():
                self.reset()
                flags, key = BROKEN, self._key(count, sequence, is_reference=is_reference)
            elif sequence.order_type == 0:
                raise NeedsDecodingError
        if is_reference:
            self._last_number, self._last_reference = number, unit
        return flags, key

    def _key(self, count: int, sequence: _H264Sps, *, is_reference: bool) -> int:
        if sequence.order_type == 2:
            return self.new_period()
        return self.order_key(count, sequence.order_bits, is_anchor=is_reference)

    def _follows_gap(self, number: int, sequence: _H264Sps) -> bool:
        """Return whether a reference frame is missing. FFmpeg would silently use an older one."""
        if self._last_number is None or sequence.gaps_allowed:
            return False
        step = (number - self._last_number) % (1 << sequence.number_bits)
        # Some encoders never advance frame_num. But a repeated 1 follows a lost keyframe.
        return step > 1 or (step == 0 and number == 1)

    def _was_reset(self) -> bool:
        """Return whether the last reference picture restarted the counts on purpose (MMCO 5).

        Otherwise such a restart means that a keyframe was lost.
        """
        unit = self._last_reference
        if not unit or unit[0] & 31 == _H264_IDR:
            return False
        bits, kind, picture, sequence, _, parity = self._slice_head(
            unit, _LONGEST_SLICE_HEADER_BYTES
        )
        bits.take(sequence.order_bits)
        if sequence.order_bits and picture.has_bottom_order and parity is None:
            bits.golomb()
        return _resets_memory(bits, kind, picture, has_chroma=sequence.has_chroma)

    def _read_non_slice(self, unit: bytes) -> None:
        kind = unit[0] & 31
        if kind == _H264_SEI:
            # Some cameras write faulty SEI messages beside intact pictures.
            with suppress(BadHeaderError, IndexError):
                self._read_messages(unescape(unit[1:]))
        elif kind == _H264_SPS:
            number, sequence = _read_h264_sps(BitReader(unescape(unit[1:])))
            self.sequences[number] = sequence
            self.parameter_sets[kind, number] = unit
        elif kind == _H264_PPS:
            bits = BitReader(unescape(unit[1:]))
            number = bits.golomb()
            self.pictures[number] = _read_h264_pps(bits)
            self.parameter_sets[kind, number] = unit

    def _read_messages(self, data: bytes) -> None:
        place = 0
        while place < len(data) - 1:
            kind, place = _read_sum(data, place)
            size, place = _read_sum(data, place)
            message = data[place : place + size]
            place += size
            if kind == _RECOVERY_POINT:
                bits = BitReader(message)
                self._recovers, self._is_exact = bits.golomb() == 0, bool(bits.take(1))
            elif kind == _USER_DATA and message[16:20] == b"x264":
                # FFmpeg copies the bugs of old x264 builds, which it knows from this alone.
                self.parameter_sets["encoder"] = message[16:32]


def _read_sum(data: bytes, place: int) -> tuple[int, int]:
    start = place
    while data[place] == 255:
        place += 1
    return 255 * (place - start) + data[place], place + 1


def _read_h264_sps(bits: BitReader) -> tuple[int, _H264Sps]:
    profile = bits.take(24) >> 16
    number = bits.golomb()
    separate_planes, chroma = False, 1
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        chroma = bits.golomb()
        separate_planes = chroma == 3 and bool(bits.take(1))
        bits.golomb()  # luma depth
        bits.golomb()  # chroma depth
        if bits.take(2) & 1:
            _skip_scaling_lists(bits, 12 if chroma == 3 else 8)
    planes = separate_planes, chroma > 0 and not separate_planes
    number_bits = bits.golomb() + 4
    order_type = bits.golomb()
    order_bits = bits.golomb() + 4 if order_type == 0 else 0
    if order_type > 2 or max(number_bits, order_bits) > 16:
        raise BadHeaderError
    if order_type == 1:
        return number, _H264Sps(*planes, number_bits, order_type, 0, True, True)
    bits.golomb()  # reference frames
    gaps_allowed = bool(bits.take(1))
    bits.golomb()  # width
    bits.golomb()  # height
    frames_only = bool(bits.take(1))
    return number, _H264Sps(*planes, number_bits, order_type, order_bits, gaps_allowed, frames_only)


def _skip_scaling_lists(bits: BitReader, count: int) -> None:
    for which in range(count):
        if bits.take(1):
            scale = 8
            for _ in range(16 if which < 6 else 64):
                scale = (scale + bits.signed_golomb()) % 256
                if scale == 0:
                    break


def _read_h264_pps(bits: BitReader) -> _H264Pps:
    sequence, has_bottom_order = bits.golomb(), bool(bits.take(2) & 1)
    bits.golomb()  # slice groups, of which FFmpeg decodes only one
    references = bits.golomb() + 1, bits.golomb() + 1
    weighted = bool(bits.take(1)), bits.take(2) == 1
    for _ in range(3):  # quantisers
        bits.golomb()
    return _H264Pps(sequence, has_bottom_order, references, weighted, bool(bits.take(3) & 1))


def _resets_memory(bits: BitReader, kind: int, picture: _H264Pps, *, has_chroma: bool) -> bool:
    """Return whether a reference slice has MMCO 5. `bits` starts after its order count."""
    if picture.has_redundancy:
        bits.golomb()
    if kind == _B_SLICE:
        bits.take(1)
    lists = picture.references[: {_P_SLICE: 1, _SP_SLICE: 1, _B_SLICE: 2}.get(kind, 0)]
    if lists and bits.take(1):
        lists = tuple(bits.golomb() + 1 for _ in lists)
    for _ in lists:
        if bits.take(1):
            while bits.golomb() != _END_OF_REORDERING:
                bits.golomb()
    if lists and picture.weighted[kind == _B_SLICE]:
        _skip(bits, 1 + has_chroma)
        for _ in range(sum(lists)):
            _skip(bits, 2 * bits.take(1))
            _skip(bits, 4 * bits.take(has_chroma))
    if bits.take(1):
        while (operation := bits.golomb()) in _OPERANDS:
            _skip(bits, _OPERANDS[operation])
        return operation == _RESET
    return False


def _skip(bits: BitReader, codes: int) -> None:
    for _ in range(codes):
        bits.golomb()


# HEVC (ITU-T H.265, 7.3)
# -----------------------

_LEADING, _BROKEN_LINK, _HEVC_IDR, _CRA = range(6, 10), range(16, 19), (19, 20), 21
_HEVC_SLICES = {*range(10), *range(16, 22)}
_HEVC_VPS, _HEVC_SPS, _HEVC_PPS, _ENDS, _LAST_SEI = 32, 33, 34, (36, 37), 40
_HEVC_METADATA = (35, 38, 39, 40)


class _HevcSps(NamedTuple):
    top_layer: int
    separate_planes: bool
    order_bits: int


class _HevcPps(NamedTuple):
    sequence: int
    has_output_flag: bool
    extra_bits: int


class Hevc(NalReader):
    header_bytes = 2

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self.sequences: dict[int, _HevcSps] = {}
        self.pictures: dict[int, _HevcPps] = {}
        self._started = False
        with suppress(BadHeaderError, IndexError):
            if extradata.startswith((b"\0\0\1", b"\0\0\0\1")):
                units = self.units(extradata)
            else:
                self.size_bytes = extradata[21] % 4 + 1
                units, end = [], 23
                for _ in range(extradata[22]):
                    more, end = _counted_units(
                        extradata, end + 3, int.from_bytes(extradata[end + 1 :][:2])
                    )
                    units += more
            for unit in units:
                self._read_non_slice(unit)

    def is_slice(self, first_byte: int) -> bool:
        return first_byte >> 1 in _HEVC_SLICES

    def is_metadata(self, first_byte: int) -> bool:
        return first_byte >> 1 in _HEVC_METADATA

    def read(self, packet: bytes) -> tuple[int, int]:
        picture = None
        # Other layers hold a second view or transparency, not frames of their own.
        units = [unit for unit in self.units(packet) if not (unit[0] & 1 or unit[1] >> 3)]
        for unit in units:
            if unit[0] >> 1 not in _HEVC_SLICES:
                self._read_non_slice(unit)
            elif picture is None:
                picture = self._read_slice(unit)
            elif unit[2] & 0x80:  # the first slice of a second picture
                raise NeedsDecodingError
        if picture:
            return picture
        if units and all(_HEVC_VPS <= unit[0] >> 1 <= _LAST_SEI for unit in units):
            return NO_PICTURE | DISPOSABLE, 0
        raise BadHeaderError

    def _read_slice(self, unit: bytes) -> tuple[int, int]:
        kind, layer = unit[0] >> 1, unit[1] % 8 - 1
        bits = BitReader(unescape(unit[2:_SLICE_HEAD_BYTES]))
        if not bits.take(1):
            raise BadHeaderError  # the picture's first slice is missing
        is_entry = kind >= _BROKEN_LINK.start
        drops_waiting_frames = is_entry and bits.take(1) and kind != _CRA
        picture = self.pictures.get(bits.golomb())
        if picture is None or picture.sequence not in self.sequences:
            raise BadHeaderError
        sequence = self.sequences[picture.sequence]
        bits.take(picture.extra_bits)
        bits.golomb()  # slice type
        is_hidden = picture.has_output_flag and not bits.take(1)
        is_splice = drops_waiting_frames or self.has_ended or kind in _BROKEN_LINK
        if is_hidden or (is_splice and self._started):
            raise NeedsDecodingError
        self._started = True
        if kind in _HEVC_IDR:
            self.reset()
        if sequence.separate_planes:
            bits.take(2)
        unused_in_layer = not is_entry and kind % 2 == 0
        is_anchor = layer == 0 and not unused_in_layer and kind not in _LEADING
        count = 0 if kind in _HEVC_IDR else bits.take(sequence.order_bits)
        key = self.order_key(count, sequence.order_bits, is_anchor=is_anchor)
        if self.is_repeated(key, is_entry=is_entry) and not is_entry:
            self.reset()
            return BROKEN, self.order_key(count, sequence.order_bits, is_anchor=is_anchor)
        if is_entry:
            return ENTRY_POINT, key
        return DISPOSABLE if unused_in_layer and layer == sequence.top_layer else 0, key

    def _read_non_slice(self, unit: bytes) -> None:
        kind = unit[0] >> 1
        self.has_ended |= kind in _ENDS
        if kind not in (_HEVC_VPS, _HEVC_SPS, _HEVC_PPS) or unit[1] >> 3:
            return
        bits = BitReader(unescape(unit[2:]))
        if kind == _HEVC_VPS:
            number = bits.take(4)
        elif kind == _HEVC_SPS:
            number, sequence = _read_hevc_sps(bits)
            self.sequences[number] = sequence
        else:
            number = bits.golomb()
            self.pictures[number] = _HevcPps(bits.golomb(), bool(bits.take(2) & 1), bits.take(3))
        self.parameter_sets[kind, number] = unit


def _read_hevc_sps(bits: BitReader) -> tuple[int, _HevcSps]:
    top_layer = bits.take(8) >> 1 & 7
    bits.take(96)  # profile and level, and then those of each lower layer
    present = [bits.take(2) for _ in range(8 if top_layer else 0)]
    for flags in present[:top_layer]:
        bits.take(88 * (flags >> 1) + 8 * (flags & 1))
    number = bits.golomb()
    separate_planes = bits.golomb() == 3 and bool(bits.take(1))
    bits.golomb()  # width
    bits.golomb()  # height
    for _ in range(4 * bits.take(1) + 2):  # the crop, if there is one, and two bit depths
        bits.golomb()
    order_bits = bits.golomb() + 4
    if order_bits > 16:
        raise BadHeaderError
    return number, _HevcSps(top_layer, separate_planes, order_bits)
