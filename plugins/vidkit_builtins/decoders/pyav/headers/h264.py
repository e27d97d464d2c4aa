"""H.264 headers (ITU-T H.264, 7.3), as far as the picture order count."""

from contextlib import suppress
from typing import NamedTuple

from vidkit_builtins.decoders.pyav.headers.base import (
    BROKEN,
    DISPOSABLE,
    ENTRY,
    SECOND_FIELD,
    SILENT,
    Bits,
    GarbledError,
    UndecidedError,
)
from vidkit_builtins.decoders.pyav.headers.h264_reset import (
    PictureSettings,
    read_picture_settings,
    resets_memory,
)
from vidkit_builtins.decoders.pyav.headers.nal import (
    SLICE_HEAD_BYTES,
    NalReader,
    counted_units,
    unescape,
)

_SLICE, _IDR, _SEI, _SPS, _PPS = 1, 5, 6, 7, 8
_LAST_KIND_WITHOUT_PICTURE = 13
_REMARKS = (_SEI, 9, 12)
_INTRA_SLICE = 2
_LONGEST_SLICE_HEADER_BYTES = 1024
_USER_DATA, _RECOVERY_POINT = 5, 6
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class _Sequence(NamedTuple):
    separate_planes: bool
    has_chroma: bool
    number_bits: int
    order_type: int
    order_bits: int
    gaps_allowed: bool
    frames_only: bool


class H264(NalReader):
    header_bytes = 1

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self.sequences: dict[int, _Sequence] = {}
        self.pictures: dict[int, PictureSettings] = {}
        self._last_number: int | None = None
        self._last_reference = b""
        #: The number and the parity of a field that awaits its other half.
        self._open_field: tuple[int, int] | None = None
        #: Whether the packet says that decoding recovers at once, and that it does so exactly.
        self._recovers = self._is_exact = False
        with suppress(GarbledError, IndexError):
            if extradata[0] == 1:
                self.size_bytes = extradata[4] % 4 + 1
                units, end = counted_units(extradata, 6, extradata[5] % 32)
                units += counted_units(extradata, end + 1, extradata[end])[0]
            else:
                units = self.units(extradata)
            for unit in units:
                self._read_setting(unit)

    def is_slice(self, first_byte: int) -> bool:
        return first_byte & 31 in (_SLICE, _IDR)

    def is_remark(self, first_byte: int) -> bool:
        return first_byte & 0x9F in _REMARKS

    def lose_track(self) -> None:
        super().lose_track()
        self._last_number = None

    def read(self, packet: bytes) -> tuple[int, int]:
        self._recovers = False
        picture = None
        units = self.units(packet)
        for unit in units:
            if unit[0] & 31 not in (_SLICE, _IDR):
                self._read_setting(unit)
            elif picture is None:
                picture = self._read_slice(unit)
            # A slice at macroblock 0 begins a second picture.
            elif unit[1] & 0x80 and not self._read_slice(unit)[0] & SECOND_FIELD:
                raise UndecidedError
        if picture:
            return picture
        if units and all(_SEI <= unit[0] & 0x9F <= _LAST_KIND_WITHOUT_PICTURE for unit in units):
            return SILENT | DISPOSABLE, 0
        raise GarbledError

    def _slice_head(
        self, unit: bytes, length: int
    ) -> tuple[Bits, int, PictureSettings, _Sequence, int, int | None]:
        """The bits that follow, the type, the settings, the number, and a field's parity."""
        bits = Bits(unescape(unit[1:length]))
        bits.golomb()  # first macroblock
        kind = bits.golomb() % 5
        picture = self.pictures.get(bits.golomb())
        if picture is None or picture.sequence not in self.sequences or unit[0] & 0x80:
            raise GarbledError
        sequence = self.sequences[picture.sequence]
        if sequence.order_type == 1:
            raise UndecidedError  # a rare way to count
        if sequence.separate_planes:
            bits.take(2)
        number = bits.take(sequence.number_bits)
        parity = bits.take(1) if not sequence.frames_only and bits.take(1) else None
        return bits, kind, picture, sequence, number, parity

    def _read_slice(self, unit: bytes) -> tuple[int, int]:
        is_idr, is_reference = unit[0] & 31 == _IDR, bool(unit[0] & 0x60)
        bits, kind, _, sequence, number, parity = self._slice_head(unit, SLICE_HEAD_BYTES)
        if is_idr:
            bits.golomb()  # the IDR's id
            self.lose_track()
        count = bits.take(sequence.order_bits)
        key = self._key(count, sequence, is_reference=is_reference)
        if self._open_field:
            (first_number, first_parity), self._open_field = self._open_field, None
            if is_idr or (number, parity) != (first_number, 1 - first_parity):
                raise UndecidedError  # a field without its other half
            return SILENT | SECOND_FIELD, key

        flags = 0 if is_reference else DISPOSABLE
        recovers = kind == _INTRA_SLICE and self._recovers
        if is_idr or (recovers and self._is_exact):
            flags |= ENTRY
        if parity is not None:
            if recovers and not flags & ENTRY:
                raise UndecidedError  # Only decoding tells whether it serves as a keyframe.
            self._open_field, flags = (number, parity), flags & ~DISPOSABLE
        is_repeated = self.is_repeated(key, is_entry=bool(flags & ENTRY))
        if is_repeated or self._follows_gap(number, sequence):
            if flags & ENTRY:
                raise UndecidedError  # a splice: its leading frames may or may not be shown
            if not self._was_reset():
                self.lose_track()
                flags, key = BROKEN, self._key(count, sequence, is_reference=is_reference)
            elif sequence.order_type == 0:
                raise UndecidedError
        if is_reference:
            self._last_number, self._last_reference = number, unit
        return flags, key

    def _key(self, count: int, sequence: _Sequence, *, is_reference: bool) -> int:
        if sequence.order_type == 2:
            return self.new_period()
        return self.order_key(count, sequence.order_bits, is_anchor=is_reference)

    def _follows_gap(self, number: int, sequence: _Sequence) -> bool:
        """Whether a reference frame is missing. The decoder would quietly use an older one."""
        if self._last_number is None or sequence.gaps_allowed:
            return False
        step = (number - self._last_number) % (1 << sequence.number_bits)
        # Some encoders never count. But a second number 1 is the first after a lost keyframe.
        return step > 1 or (step == 0 and number == 1)

    def _was_reset(self) -> bool:
        """Whether the last reference picture restarted the counts, as a lost keyframe seems to."""
        unit = self._last_reference
        if not unit or unit[0] & 31 == _IDR:
            return False
        bits, kind, picture, sequence, _, parity = self._slice_head(
            unit, _LONGEST_SLICE_HEADER_BYTES
        )
        bits.take(sequence.order_bits)
        if sequence.order_bits and picture.has_bottom_order and parity is None:
            bits.golomb()
        return resets_memory(bits, kind, picture, has_chroma=sequence.has_chroma)

    def _read_setting(self, unit: bytes) -> None:
        kind = unit[0] & 31
        if kind == _SEI:
            # Cameras write faulty messages beside sound pictures.
            with suppress(GarbledError, IndexError):
                self._read_messages(unescape(unit[1:]))
        elif kind == _SPS:
            number, sequence = _read_sequence(Bits(unescape(unit[1:])))
            self.sequences[number] = sequence
            self.carried[kind, number] = unit
        elif kind == _PPS:
            bits = Bits(unescape(unit[1:]))
            number = bits.golomb()
            self.pictures[number] = read_picture_settings(bits)
            self.carried[kind, number] = unit

    def _read_messages(self, data: bytes) -> None:
        place = 0
        while place < len(data) - 1:
            kind, place = _read_sum(data, place)
            size, place = _read_sum(data, place)
            message = data[place : place + size]
            place += size
            if kind == _RECOVERY_POINT:
                bits = Bits(message)
                self._recovers, self._is_exact = bits.golomb() == 0, bool(bits.take(1))
            elif kind == _USER_DATA and message[16:20] == b"x264":
                # FFmpeg copies the bugs of old x264 builds, which it knows from this alone.
                self.carried["encoder"] = message[16:32]


def _read_sum(data: bytes, place: int) -> tuple[int, int]:
    start = place
    while data[place] == 255:
        place += 1
    return 255 * (place - start) + data[place], place + 1


def _read_sequence(bits: Bits) -> tuple[int, _Sequence]:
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
        raise GarbledError
    if order_type == 1:
        return number, _Sequence(*planes, number_bits, order_type, 0, True, True)
    bits.golomb()  # reference frames
    gaps_allowed = bool(bits.take(1))
    bits.golomb()  # width
    bits.golomb()  # height
    frames_only = bool(bits.take(1))
    return number, _Sequence(
        *planes, number_bits, order_type, order_bits, gaps_allowed, frames_only
    )


def _skip_scaling_lists(bits: Bits, count: int) -> None:
    for which in range(count):
        if bits.take(1):
            scale = 8
            for _ in range(16 if which < 6 else 64):
                scale = (scale + bits.signed_golomb()) % 256
                if scale == 0:
                    break
