"""The rest of an H.264 slice's header (7.3.3), read only to tell a reset from a loss."""

from typing import NamedTuple

from vidkit_builtins.decoders.pyav.headers.base import Bits

_PREDICTED, _BETWEEN, _SWITCHING = 0, 1, 3
_END_OF_REORDERING, _RESET = 3, 5
_OPERANDS = {1: 1, 2: 1, 3: 2, 4: 1, 6: 1}


class PictureSettings(NamedTuple):
    sequence: int
    has_bottom_order: bool
    references: tuple[int, int]
    #: Whether P-slices and B-slices carry tables of weights.
    weighted: tuple[bool, bool]
    has_redundancy: bool


def read_picture_settings(bits: Bits) -> PictureSettings:
    sequence, has_bottom_order = bits.golomb(), bool(bits.take(2) & 1)
    bits.golomb()  # slice groups, of which FFmpeg decodes only one
    references = bits.golomb() + 1, bits.golomb() + 1
    weighted = bool(bits.take(1)), bits.take(2) == 1
    for _ in range(3):  # quantisers
        bits.golomb()
    return PictureSettings(sequence, has_bottom_order, references, weighted, bool(bits.take(3) & 1))


def resets_memory(bits: Bits, kind: int, picture: PictureSettings, *, has_chroma: bool) -> bool:
    """Whether a reference slice restarts the counts. `bits` stands after its order count."""
    if picture.has_redundancy:
        bits.golomb()
    if kind == _BETWEEN:
        bits.take(1)
    lists = picture.references[: {_PREDICTED: 1, _SWITCHING: 1, _BETWEEN: 2}.get(kind, 0)]
    if lists and bits.take(1):
        lists = tuple(bits.golomb() + 1 for _ in lists)
    for _ in lists:
        if bits.take(1):
            while bits.golomb() != _END_OF_REORDERING:
                bits.golomb()
    if lists and picture.weighted[kind == _BETWEEN]:
        _skip(bits, 1 + has_chroma)
        for _ in range(sum(lists)):
            _skip(bits, 2 * bits.take(1))
            _skip(bits, 4 * bits.take(has_chroma))
    if bits.take(1):
        while (operation := bits.golomb()) in _OPERANDS:
            _skip(bits, _OPERANDS[operation])
        return operation == _RESET
    return False


def _skip(bits: Bits, codes: int) -> None:
    for _ in range(codes):
        bits.golomb()
