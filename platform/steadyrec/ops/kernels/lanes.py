"""Short float32 vectors for Numba, which by itself keeps no row in registers across a loop.

LLVM maps them onto the processor's own vectors. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # Its own annotation has callers pass the typing context.

_FLOAT, _INTEGER = ir.FloatType(), ir.IntType(32)
_CACHE_LINE = 64  # bytes


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.count))


def _call(builder: Any, name: str, *arguments: Any, returns: Any = None) -> Any:
    vector = arguments[-1].type
    kind = ir.FunctionType(returns or vector, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{vector.count}f32")
    return builder.call(function, arguments, fastmath=("reassoc", "nsz") if returns else ())


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """Lanes as they are, and a number in every lane."""
    if isinstance(kind, Lanes):
        return value
    vector = ir.Constant(ir.VectorType(_FLOAT, lanes.count), ir.Undefined)
    first = builder.insert_element(vector, context.cast(builder, value, kind, types.float32), _INTEGER(0))
    return builder.shuffle_vector(first, vector, ir.Constant(ir.VectorType(_INTEGER, lanes.count), None))


def _address(context: Any, builder: Any, kinds: Any, values: Any, lanes: Lanes) -> Any:
    if (kinds[0].dtype, kinds[0].ndim, kinds[0].layout) != (types.float32, 2, "C"):
        raise TypeError(f"Lanes need a contiguous float32 table, not {kinds[0]}.")
    table = context.make_array(kinds[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[place], kinds[place], types.intp) for place in (1, 2))
    start = builder.add(builder.mul(row, builder.extract_value(table.shape, 1)), column)
    return builder.bitcast(builder.gep(table.data, [start]), ir.VectorType(_FLOAT, lanes.count).as_pointer())


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any) -> Any:
    """`count` must be a constant. The result also serves as the `like` that tells `load` how many lanes to read."""
    lanes = Lanes(count.literal_value)
    return lanes(count), lambda *_: ir.Constant(ir.VectorType(_FLOAT, lanes.count), None)


@intrinsic
def load(typing: Any, table: Any, row: Any, column: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values, like), align=4)

    return like(table, row, column, like), emit


@intrinsic
def store(typing: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature.args, values, lanes), align=4)

    return types.none(table, row, column, lanes), emit


@intrinsic
def prefetch(typing: Any, table: Any, row: Any, column: Any, like: Any) -> Any:
    """Starts to bring into the cache what `load` will read."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(_address(context, builder, signature.args, values, like), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INTEGER] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, 4 * like.count, _CACHE_LINE):
            # To read, to keep, as data.
            builder.call(function, [builder.gep(start, [_INTEGER(offset)]), *map(_INTEGER, (0, 3, 1))])

    return types.none(table, row, column, like), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", _FLOAT(0), values[0], returns=_FLOAT)

    return types.float32(lanes), emit


@intrinsic
def above(typing: Any, lanes: Any, floor: Any) -> Any:
    """A bit for each lane, of at most 64, that is set if the lane is above the floor, or either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tests = builder.fcmp_unordered(">", values[0], _spread(context, builder, values[1], floor, lanes))
        return builder.zext(builder.bitcast(tests, ir.IntType(lanes.count)), ir.IntType(64))

    return types.uint64(lanes, floor), emit


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(bits), lambda context, builder, signature, values: builder.ctpop(values[0])


def _elementwise(instruction: Callable[..., Any]) -> Any:
    """A function of lanes, and of more lanes or a number."""

    def typed(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return instruction(builder, values[0], _spread(context, builder, values[1], right, left))

        return left(left, right), emit

    return intrinsic(typed)


def _define(symbol: Any, name: str) -> None:
    function = _elementwise(lambda builder, left, right: getattr(builder, name)(left, right, flags=("contract",)))

    @overload(symbol, inline="always")
    def _(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return function(left, right)

        return apply if isinstance(left, Lanes) else None


for _symbol, _name in (operator.add, "fadd"), (operator.iadd, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    _define(_symbol, _name)

maximum = _elementwise(lambda builder, left, right: builder.select(builder.fcmp_ordered(">", right, left), right, left))
where_positive = _elementwise(
    lambda builder, values, tests: builder.select(
        builder.fcmp_ordered(">", tests, tests.type(None)), values, values.type(None)
    )
)


@intrinsic
def _into_exponent(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INTEGER, lanes.count)
        return builder.bitcast(builder.shl(builder.bitcast(values[0], integers), integers(23)), values[0].type)

    return lanes(lanes), emit


_LOG2_E = 1 / np.log(2)
_ROUNDER = 1.5 * 2**23 + 127  # Adding it leaves the nearest integer, biased as an exponent is, in the lowest bits.
_POWERS = tuple(np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=np.polynomial.Polynomial))
_LOWEST_EXPONENT = -60.0  # Anything smaller vanishes beside exp(0), and would make slow subnormal numbers.


@njit(inline="always")
def exp_of_negative(lanes: Any) -> Any:
    """exp(x) for x <= 0, as 2^integer x a polynomial of the rest."""
    power = maximum(lanes, _LOWEST_EXPONENT) * _LOG2_E
    rounded = power + _ROUNDER
    rest = power - (rounded - _ROUNDER)
    high = (rest * _POWERS[5] + _POWERS[4]) * rest + _POWERS[3]
    return (((high * rest + _POWERS[2]) * rest + _POWERS[1]) * rest + _POWERS[0]) * _into_exponent(rounded)
