"""HEVC headers (ITU-T H.265, 7.3), as far as the picture order count."""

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

_LEADING, _BROKEN_LINK, _IDR, _CRA = range(6, 10), range(16, 19), (19, 20), 21
_SLICES = {*range(10), *range(16, 22)}
_VPS, _SPS, _PPS, _ENDS, _LAST_SEI = 32, 33, 34, (36, 37), 40
_REMARKS = (35, 38, 39, 40)


class _Sequence(NamedTuple):
    top_layer: int
    separate_planes: bool
    order_bits: int


class _PictureSettings(NamedTuple):
    sequence: int
    has_output_flag: bool
    extra_bits: int


class Hevc(NalReader):
    header_bytes = 2

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self.sequences: dict[int, _Sequence] = {}
        self.pictures: dict[int, _PictureSettings] = {}
        self._started = False
        with suppress(GarbledError, IndexError):
            if extradata.startswith((b"\0\0\1", b"\0\0\0\1")):
                units = self.units(extradata)
            else:
                self.size_bytes = extradata[21] % 4 + 1
                units, end = [], 23
                for _ in range(extradata[22]):
                    more, end = counted_units(
                        extradata, end + 3, int.from_bytes(extradata[end + 1 :][:2])
                    )
                    units += more
            for unit in units:
                self._read_setting(unit)

    def is_slice(self, first_byte: int) -> bool:
        return first_byte >> 1 in _SLICES

    def is_remark(self, first_byte: int) -> bool:
        return first_byte >> 1 in _REMARKS

    def read(self, packet: bytes) -> tuple[int, int]:
        picture = None
        # Other layers hold a second view or transparency, not frames of their own.
        units = [unit for unit in self.units(packet) if not (unit[0] & 1 or unit[1] >> 3)]
        for unit in units:
            if unit[0] >> 1 not in _SLICES:
                self._read_setting(unit)
            elif picture is None:
                picture = self._read_slice(unit)
            elif unit[2] & 0x80:  # the first slice of a second picture
                raise UndecidedError
        if picture:
            return picture
        if units and all(_VPS <= unit[0] >> 1 <= _LAST_SEI for unit in units):
            return SILENT | DISPOSABLE, 0
        raise GarbledError

    def _read_slice(self, unit: bytes) -> tuple[int, int]:
        kind, layer = unit[0] >> 1, unit[1] % 8 - 1
        bits = Bits(unescape(unit[2:SLICE_HEAD_BYTES]))
        if not bits.take(1):
            raise GarbledError  # the picture's first slice is missing
        is_entry = kind >= _BROKEN_LINK.start
        drops_waiting_frames = is_entry and bits.take(1) and kind != _CRA
        picture = self.pictures.get(bits.golomb())
        if picture is None or picture.sequence not in self.sequences:
            raise GarbledError
        sequence = self.sequences[picture.sequence]
        bits.take(picture.extra_bits)
        bits.golomb()  # slice type
        is_hidden = picture.has_output_flag and not bits.take(1)
        is_splice = drops_waiting_frames or self.has_ended or kind in _BROKEN_LINK
        if is_hidden or (is_splice and self._started):
            raise UndecidedError
        self._started = True
        if kind in _IDR:
            self.lose_track()
        if sequence.separate_planes:
            bits.take(2)
        unused_in_layer = not is_entry and kind % 2 == 0
        is_anchor = layer == 0 and not unused_in_layer and kind not in _LEADING
        count = 0 if kind in _IDR else bits.take(sequence.order_bits)
        key = self.order_key(count, sequence.order_bits, is_anchor=is_anchor)
        if self.is_repeated(key, is_entry=is_entry) and not is_entry:
            self.lose_track()
            return BROKEN, self.order_key(count, sequence.order_bits, is_anchor=is_anchor)
        if is_entry:
            return ENTRY, key
        return DISPOSABLE if unused_in_layer and layer == sequence.top_layer else 0, key

    def _read_setting(self, unit: bytes) -> None:
        kind = unit[0] >> 1
        self.has_ended |= kind in _ENDS
        if kind not in (_VPS, _SPS, _PPS) or unit[1] >> 3:
            return
        bits = Bits(unescape(unit[2:]))
        if kind == _VPS:
            number = bits.take(4)
        elif kind == _SPS:
            number, sequence = _read_sequence(bits)
            self.sequences[number] = sequence
        else:
            number = bits.golomb()
            self.pictures[number] = _PictureSettings(
                bits.golomb(), bool(bits.take(2) & 1), bits.take(3)
            )
        self.carried[kind, number] = unit


def _read_sequence(bits: Bits) -> tuple[int, _Sequence]:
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
        raise GarbledError
    return number, _Sequence(top_layer, separate_planes, order_bits)
