"""H.264 headers (ITU-T H.264, 7.3), as far as the picture order count."""

from contextlib import suppress
from typing import NamedTuple

from vidkit_builtins.decoders.pyav.headers.base import (
    BROKEN,
    DISPOSABLE,
    ENTRY,
    SILENT,
    Bits,
    GarbledError,
    UndecidedError,
)
from vidkit_builtins.decoders.pyav.headers.nal import (
    SLICE_HEAD_BYTES,
    NalReader,
    counted_units,
    unescape,
)

_SLICE, _IDR, _SEI, _SPS, _PPS = 1, 5, 6, 7, 8
_LAST_KIND_WITHOUT_PICTURE = 13
_INTRA_SLICE = 2
_USER_DATA, _RECOVERY_POINT = 5, 6
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class _Sequence(NamedTuple):
    separate_planes: bool
    number_bits: int
    order_type: int
    order_bits: int
    gaps_allowed: bool
    frames_only: bool


class H264(NalReader):
    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._sequences: dict[int, _Sequence] = {}
        self._sequence_of: dict[int, int] = {}
        self._last_number: int | None = None
        self._recovers = False
        with suppress(GarbledError, IndexError):
            if extradata[0] == 1:
                self._size_bytes = extradata[4] % 4 + 1
                units, end = counted_units(extradata, 6, extradata[5] % 32)
                units += counted_units(extradata, end + 1, extradata[end])[0]
            else:
                units = self.units(extradata)
            for unit in units:
                self._read_setting(unit)

    def is_slice(self, first_byte: int) -> bool:
        return first_byte & 31 in (_SLICE, _IDR)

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
            elif unit[1] & 0x80:  # a slice at macroblock 0 begins a second picture
                raise UndecidedError
        if picture:
            return picture
        if units and all(_SEI <= unit[0] & 0x9F <= _LAST_KIND_WITHOUT_PICTURE for unit in units):
            return SILENT | DISPOSABLE, 0
        raise GarbledError

    def _read_slice(self, unit: bytes) -> tuple[int, int]:
        is_idr, is_reference = unit[0] & 31 == _IDR, bool(unit[0] & 0x60)
        bits = Bits(unescape(unit[1:SLICE_HEAD_BYTES]))
        bits.golomb()  # first macroblock
        is_intra = bits.golomb() % 5 == _INTRA_SLICE
        sequence = self._sequences.get(self._sequence_of.get(bits.golomb(), -1))
        if sequence is None or unit[0] & 0x80:
            raise GarbledError
        if sequence.separate_planes:
            bits.take(2)
        number = bits.take(sequence.number_bits)
        if sequence.order_type == 1 or (not sequence.frames_only and bits.take(1)):
            raise UndecidedError  # a rare way to count, or a field that may be half a frame
        if is_idr:
            bits.golomb()  # the IDR's id
            self.lose_track()

        flags = 0 if is_reference else DISPOSABLE
        if is_idr or (is_intra and self._recovers):
            flags |= ENTRY
        if self._follows_gap(number, sequence):
            if flags & ENTRY:
                raise UndecidedError  # a splice: its leading frames may or may not be shown
            self.lose_track()
            flags = BROKEN
        if is_reference:
            self._last_number = number
        if sequence.order_type == 2:
            return flags, self.new_period()
        width = sequence.order_bits
        return flags, self.order_key(bits.take(width), width, is_anchor=is_reference)

    def _follows_gap(self, number: int, sequence: _Sequence) -> bool:
        """Whether a reference frame is missing. The decoder would quietly use an older one."""
        # A memory reset, which is not read here, restarts the numbers at 1.
        if self._last_number is None or sequence.gaps_allowed or number == 1:
            return False
        return (number - self._last_number) % (1 << sequence.number_bits) > 1

    def _read_setting(self, unit: bytes) -> None:
        kind = unit[0] & 31
        if kind == _SEI:
            # Cameras write faulty messages beside sound pictures.
            with suppress(GarbledError, IndexError):
                self._read_messages(unescape(unit[1:]))
        elif kind == _SPS:
            number, sequence = _read_sequence(Bits(unescape(unit[1:])))
            self._sequences[number] = sequence
            self.carried[kind, number] = unit
        elif kind == _PPS:
            bits = Bits(unescape(unit[1:]))
            number = bits.golomb()
            self._sequence_of[number] = bits.golomb()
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
                frames_to_recover, is_exact = bits.golomb(), bits.take(1)
                self._recovers = frames_to_recover == 0 and bool(is_exact)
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
    separate_planes = False
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        full_chroma = bits.golomb() == 3
        separate_planes = full_chroma and bool(bits.take(1))
        bits.golomb()  # luma depth
        bits.golomb()  # chroma depth
        if bits.take(2) & 1:
            _skip_scaling_lists(bits, 12 if full_chroma else 8)
    number_bits = bits.golomb() + 4
    order_type = bits.golomb()
    order_bits = bits.golomb() + 4 if order_type == 0 else 0
    if order_type > 2 or max(number_bits, order_bits) > 16:
        raise GarbledError
    if order_type == 1:
        return number, _Sequence(separate_planes, number_bits, order_type, 0, True, True)
    bits.golomb()  # reference frames
    gaps_allowed = bool(bits.take(1))
    bits.golomb()  # width
    bits.golomb()  # height
    frames_only = bool(bits.take(1))
    return number, _Sequence(
        separate_planes, number_bits, order_type, order_bits, gaps_allowed, frames_only
    )


def _skip_scaling_lists(bits: Bits, count: int) -> None:
    for which in range(count):
        if bits.take(1):
            scale = 8
            for _ in range(16 if which < 6 else 64):
                scale = (scale + bits.signed_golomb()) % 256
                if scale == 0:
                    break
