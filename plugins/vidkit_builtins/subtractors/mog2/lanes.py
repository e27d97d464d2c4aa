# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"
"""Vectors of float32 for Numba, in LLVM's portable IR: AVX on x86-64, NEON on Arm.

Compiled code sees three types. *Lanes* have arithmetic and comparisons, also with numbers.
*Flags* come from comparisons, and have `&`, `|` and `~`. *Rows* point at lanes in memory:
`rows[i]` reads or writes them, and `rows + i` moves on. Nothing is fused or reordered, so each
lane gets the bits that scalar code would.
"""

import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 8

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)


class _Lanes(types.Type):
    held_as = _FLOATS


class _Flags(types.Type):
    # As wide as the lanes: LLVM packs and unpacks vectors of single bits at every branch.
    held_as = _INTEGERS


class _Rows(types.Type):
    held_as = _FLOATS.as_pointer()


LANES, FLAGS, ROWS = _Lanes("lanes"), _Flags("flags"), _Rows("rows")


@register_model(_Lanes)
@register_model(_Flags)
@register_model(_Rows)
class _Model(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, kind.held_as)


def _pick(builder, vector, places):
    return builder.shuffle_vector(vector, vector, _INTEGERS(list(places)))


def _as_lanes(context, builder, kind, value):
    if kind != LANES:
        number = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_FLOATS(None), number, cgutils.int32_t(0))
        return _pick(builder, first, [0] * WIDTH)
    return value


def _bits(builder, flags):
    return builder.icmp_signed("<", flags, _INTEGERS(None))


def _element(context, builder, kind, array, index):
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _define(operation, operands, result, emit):
    """Give an operator a meaning for our types. Numbers beside lanes fill every lane."""

    @infer_global(operation)
    class Typing(AbstractTemplate):
        def generic(self, kinds, keywords):
            if len(kinds) == len(operands) and all(map(isinstance, kinds, operands)):
                return result(*map(types.unliteral, kinds))
            return None

    @lower_builtin(operation, *operands)
    def lower(context, builder, signature, values):
        if operands[0] is not _Rows and _Lanes in operands:
            pairs = zip(signature.args, values, strict=True)
            values = [_as_lanes(context, builder, *pair) for pair in pairs]
        return emit(builder, *values)


def _comparison(symbol):
    return lambda builder, a, b: builder.sext(builder.fcmp_ordered(symbol, a, b), _INTEGERS)


def _load(builder, rows, index):
    return builder.load(builder.gep(rows, [index]), align=4)


def _store(builder, rows, index, lanes):
    builder.store(lanes, builder.gep(rows, [index]), align=4)


for _pair in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
    for _name in ("add", "sub", "mul", "truediv"):
        _emit = getattr(ir.IRBuilder, "f" + _name.removeprefix("true"))
        _define(getattr(operator, _name), _pair, LANES, _emit)
        _define(getattr(operator, "i" + _name), _pair, LANES, _emit)
    for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
        _define(getattr(operator, _name), _pair, FLAGS, _comparison(_symbol))
for _operation in (operator.and_, operator.iand):
    _define(_operation, (_Flags, _Flags), FLAGS, ir.IRBuilder.and_)
for _operation in (operator.or_, operator.ior):
    _define(_operation, (_Flags, _Flags), FLAGS, ir.IRBuilder.or_)
_define(operator.invert, (_Flags,), FLAGS, ir.IRBuilder.not_)
_define(operator.add, (_Rows, types.Integer), ROWS, lambda builder, a, b: builder.gep(a, [b]))
_define(operator.getitem, (_Rows, types.Integer), LANES, _load)
_define(operator.setitem, (_Rows, types.Integer, _Lanes), types.none, _store)


@intrinsic
def filled(typing, number):
    """Lanes that all hold one number."""

    def emit(context, builder, signature, values):
        return _as_lanes(context, builder, number, values[0])

    return LANES(number), emit


@intrinsic
def where(typing, flags, yes, no):
    """`yes` in the flagged lanes and `no` in the others."""

    def emit(context, builder, signature, values):
        return builder.select(
            _bits(builder, values[0]),
            _as_lanes(context, builder, yes, values[1]),
            _as_lanes(context, builder, no, values[2]),
        )

    return LANES(flags, yes, no), emit


@intrinsic
def some(typing, flags):
    """Whether any lane is flagged."""

    def emit(context, builder, signature, values):
        packed = builder.bitcast(_bits(builder, values[0]), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", packed, packed.type(0))

    return types.boolean(flags), emit


@intrinsic
def rows_of(typing, array):
    """A contiguous float32 array as rows, with no reference counting and no bounds."""

    def emit(context, builder, signature, values):
        first = _element(context, builder, array, values[0], cgutils.intp_t(0))
        return builder.bitcast(first, ROWS.held_as)

    return ROWS(array), emit


@intrinsic(prefer_literal=True)
def local_rows(typing, count):
    """A constant number of rows for the calling function, which LLVM keeps in registers."""

    def emit(context, builder, signature, values):
        return cgutils.alloca_once(builder, _FLOATS, size=count.literal_value)

    return ROWS(count), emit


@intrinsic(prefer_literal=True)
def unpack(typing, array, index, channels, rows):
    """Read interleaved pixels from a flat index on, into one row for each channel."""

    def emit(context, builder, signature, values):
        count = channels.literal_value
        packed = ir.VectorType(context.get_data_type(array.dtype), WIDTH * count)
        start = _element(context, builder, array, values[0], values[1])
        pixels = builder.load(builder.bitcast(start, packed.as_pointer()), align=1)
        for channel in range(count):
            lanes = _pick(builder, pixels, range(channel, WIDTH * count, count))
            if array.dtype == types.uint8:
                lanes = builder.uitofp(lanes, _FLOATS)
            _store(builder, values[3], cgutils.intp_t(channel), lanes)

    return types.none(array, index, channels, rows), emit


@intrinsic
def store_bytes(typing, array, index, lanes):
    """Write whole numbers from 0 to 255 to a uint8 array, from a flat index on."""

    def emit(context, builder, signature, values):
        start = _element(context, builder, array, values[0], values[1])
        narrow = builder.trunc(builder.fptosi(values[2], _INTEGERS), _BYTES)
        builder.store(narrow, builder.bitcast(start, _BYTES.as_pointer()), align=1)

    return types.none(array, index, lanes), emit


@intrinsic
def prefetch(typing, array, index):
    """Ask for the cache line at a flat index, which may lie past the end."""

    def emit(context, builder, signature, values):
        start = builder.bitcast(_element(context, builder, array, *values), cgutils.voidptr_t)
        arguments = [start, *map(cgutils.int32_t, (0, 2, 1))]  # to read, into the second level
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, arguments)

    return types.none(array, index), emit


@intrinsic
def take_ticket(typing, counter):
    """Add one to a one-element int64 array that threads share, and return what it held."""

    def emit(context, builder, signature, values):
        place = _element(context, builder, counter, values[0], cgutils.intp_t(0))
        return builder.atomic_rmw("add", place, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit
