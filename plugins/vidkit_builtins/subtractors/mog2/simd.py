"""Vectors of float32 for Numba, in LLVM's portable IR: AVX on x86-64, NEON on Arm.

Compiled code sees three types. *Lanes* have arithmetic and comparisons, also with numbers.
*Flags* come from comparisons, and have `&`, `|` and `~`. *Rows* point at lanes in memory:
`rows[i]` reads or writes them, and `rows + i` moves on. Nothing is fused or reordered, so each
lane gets the bits that scalar code would.

Each function here writes the IR for one operation. Compiled code calls it without `builder`.
"""

import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models, register_default
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global

from vidkit_builtins.subtractors.mog2.cpu import WIDTH

Lanes: TypeAlias = Any
Flags: TypeAlias = Any
Rows: TypeAlias = Any
Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Operation = Callable[..., Any]

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)


class _LanesType(types.Type):
    held_as = _FLOATS


class _FlagsType(types.Type):
    held_as = _INTEGERS


class _RowsType(types.Type):
    held_as = _FLOATS.as_pointer()


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.held_as)


for _kind in (_LanesType, _FlagsType, _RowsType):
    register_default(_kind)(_VectorModel)

LANES, FLAGS, ROWS = _LanesType("lanes"), _FlagsType("flags"), _RowsType("rows")
_LANES_OR_NUMBER = (_LanesType, types.Number)


def _define(operation: Operation, result: Any, operands: tuple[Any, ...], emit: Operation) -> None:
    """Teach Numba an operation. `emit` gets a number as lanes, and an array as its first place."""

    class Typing(AbstractTemplate):
        key = staticmethod(operation)
        prefer_literal = True

        def generic(self, kinds: tuple[Any, ...], keywords: object) -> Any:
            fits = len(kinds) == len(operands) and all(map(isinstance, kinds, operands))
            return result(*kinds) if fits else None

    def lower(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
        def convert(operand: Any, kind: Any, value: Value) -> Value:
            if operand is types.IntegerLiteral:
                return kind.literal_value
            if operand is types.Array:
                return context.make_array(kind)(context, builder, value).data
            if operand in (types.Number, _LANES_OR_NUMBER) and kind != LANES:
                number = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(_FLOATS(None), number, cgutils.int32_t(0))
                return _pick(builder, first, [0] * WIDTH)
            return value

        return emit(builder, *map(convert, operands, signature.args, values))

    infer_global(operation, types.Function(Typing))
    for kinds in product(*(each if isinstance(each, tuple) else (each,) for each in operands)):
        lower_builtin(operation, *kinds)(lower)


def _function(result: Any, *operands: Any) -> Callable[[Operation], Operation]:
    def define(emit: Operation) -> Operation:
        _define(emit, result, operands, emit)
        return emit

    return define


def _pick(builder: Builder, vector: Value, places: Iterable[int]) -> Value:
    return builder.shuffle_vector(vector, vector, _INTEGERS(list(places)))


def _bits(builder: Builder, flags: Value) -> Value:
    return builder.icmp_signed("<", flags, _INTEGERS(None))


def _call(builder: Builder, name: str, result: Any, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _comparison(symbol: str) -> Operation:
    return lambda builder, a, b: builder.sext(builder.fcmp_ordered(symbol, a, b), _INTEGERS)


def _load(builder: Builder, rows: Value, index: Value) -> Value:
    return builder.load(builder.gep(rows, [index]), align=4)


def _store(builder: Builder, rows: Value, index: Value, lanes: Value) -> None:
    # Unfenced, `x[i] = where(flags, y, x[i])` becomes a masked store, which is slow on AMD.
    fenced = _call(builder, f"llvm.arithmetic.fence.v{WIDTH}f32", _FLOATS, lanes)
    builder.store(fenced, builder.gep(rows, [index]), align=4)


for _pair in ((_LanesType, _LANES_OR_NUMBER), (types.Number, _LanesType)):
    for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        _define(getattr(operator, _name), LANES, _pair, getattr(ir.IRBuilder, _code))
        _define(getattr(operator, f"i{_name}"), LANES, _pair, getattr(ir.IRBuilder, _code))
    for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
        _define(getattr(operator, _name), FLAGS, _pair, _comparison(_symbol))
for _operation in (operator.and_, operator.iand):
    _define(_operation, FLAGS, (_FlagsType, _FlagsType), ir.IRBuilder.and_)
for _operation in (operator.or_, operator.ior):
    _define(_operation, FLAGS, (_FlagsType, _FlagsType), ir.IRBuilder.or_)
_define(operator.invert, FLAGS, (_FlagsType,), ir.IRBuilder.not_)
_define(operator.add, ROWS, (_RowsType, types.Integer), lambda builder, a, b: builder.gep(a, [b]))
_define(operator.getitem, LANES, (_RowsType, types.Integer), _load)
_define(operator.setitem, types.none, (_RowsType, types.Integer, _LanesType), _store)


@_function(LANES, types.Number)
def filled(builder: Builder, number: Value) -> Value:
    """Lanes that all hold one number."""
    return number


@_function(LANES, _FlagsType, _LANES_OR_NUMBER, _LANES_OR_NUMBER)
def where(builder: Builder, flags: Value, yes: Value, no: Value) -> Value:
    """`yes` in the flagged lanes and `no` in the others."""
    return builder.select(_bits(builder, flags), yes, no)


@_function(types.boolean, _FlagsType)
def some(builder: Builder, flags: Value) -> Value:
    """Whether any lane is flagged."""
    packed = builder.bitcast(_bits(builder, flags), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", packed, packed.type(0))


@_function(ROWS, types.Array)
def rows_of(builder: Builder, array: Value) -> Value:
    """A contiguous float32 array as rows, with no reference counting and no bounds."""
    return builder.bitcast(array, ROWS.held_as)


@_function(ROWS, types.IntegerLiteral)
def local_rows(builder: Builder, count: int) -> Value:
    """A constant number of rows for the calling function, which LLVM keeps in registers."""
    return cgutils.alloca_once(builder, _FLOATS, size=count)


@_function(types.none, types.Array, types.Integer, types.IntegerLiteral, _RowsType)
def unpack(builder: Builder, array: Value, index: Value, channels: int, rows: Value) -> None:
    """Read interleaved uint8 or float32 pixels from a flat index on, into a row per channel."""
    start = builder.gep(array, [index])
    is_float = start.type.pointee == ir.FloatType()
    if not is_float and channels > 1:
        planes = [builder.sitofp(each, _FLOATS) for each in _colours(builder, start, channels)]
    else:
        pixels = _read(builder, start, 0, WIDTH * channels)
        planes = [
            _pick(builder, pixels, range(c, WIDTH * channels, channels)) for c in range(channels)
        ]
        planes = planes if is_float else [builder.uitofp(each, _FLOATS) for each in planes]
    for channel, plane in enumerate(planes):
        builder.store(plane, builder.gep(rows, [cgutils.intp_t(channel)]))


def _read(builder: Builder, start: Value, offset: int, count: int) -> Value:
    vector = ir.VectorType(start.type.pointee, count)
    place = builder.gep(start, [cgutils.intp_t(offset)])
    return builder.load(builder.bitcast(place, vector.as_pointer()), align=1)


def _colours(builder: Builder, start: Value, channels: int) -> Iterable[Value]:
    # Four pixels go in each 16-byte half, because AVX2 moves bytes only within a half.
    overlap = 32 - WIDTH * channels
    places = ir.VectorType(ir.IntType(32), 32)
    halves = (_read(builder, start, offset, 16) for offset in (0, 16 - overlap))
    both = builder.shuffle_vector(*halves, places(list(range(32))))
    for channel in range(channels):
        sources = (lane * channels + channel + overlap * (lane >= 4) for lane in range(WIDTH))
        with_zeros = places([place for source in sources for place in (source, 32, 32, 32)])
        yield builder.bitcast(builder.shuffle_vector(both, both.type(None), with_zeros), _INTEGERS)


@_function(types.none, types.Array, types.Integer, _LANES_OR_NUMBER)
def store_bytes(builder: Builder, array: Value, index: Value, lanes: Value) -> None:
    """Write whole numbers from 0 to 255 to a uint8 array, from a flat index on."""
    narrow = builder.trunc(builder.fptosi(lanes, _INTEGERS), _BYTES)
    start = builder.bitcast(builder.gep(array, [index]), _BYTES.as_pointer())
    builder.store(narrow, start, align=1)


@_function(types.none, types.Array, types.Integer)
def prefetch(builder: Builder, array: Value, index: Value) -> None:
    """Ask for the cache line at a flat index, which may lie past the end."""
    place = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    for_reading_into_level_2 = map(cgutils.int32_t, (0, 2, 1))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *for_reading_into_level_2)


@_function(types.int64, types.Array)
def take_ticket(builder: Builder, counter: Value) -> Value:
    """Add one to an int64 that threads share, and return what it held."""
    return builder.atomic_rmw("add", counter, ir.IntType(64)(1), "monotonic")
