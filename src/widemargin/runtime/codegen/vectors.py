"""The code of the operations in `runtime.simd`."""

import math
import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from widemargin.runtime import simd
from widemargin.runtime.codegen.functions import Vector, operation
from widemargin.runtime.codegen.system import INT, call_linked, element_address


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _vector_of(array: Any) -> Vector:
    return Vector(array.dtype, 8 * simd.WIDTH // array.dtype.bitwidth)


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _pick(builder: Any, value: Any, positions: Any) -> Any:
    mask = ir.Constant(ir.VectorType(INT, len(positions)), list(positions))
    return builder.shuffle_vector(value, value, mask)


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any, like: Vector) -> list[Any]:
    def spread(kind: Any, value: Any) -> Any:
        number = context.cast(builder, value, kind, like.element)
        empty = ir.Constant(context.get_value_type(like), ir.Undefined)
        single = builder.insert_element(empty, number, INT(0))
        return _pick(builder, single, [0] * like.count)

    return [
        value if isinstance(kind, Vector) else spread(kind, value)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _lane_by_lane(result: Vector, like: Vector, kinds: Any, emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature.args, values, like))

    return result(*kinds), generate


def _define_operator(symbols: tuple[Any, ...], emit: Callable[..., Any], mask: bool) -> None:
    def typer(left: Any, right: Any) -> Any:
        like = _first_vector(left, right)
        return Vector(types.boolean, like.count) if like and mask else like

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        like = _first_vector(*signature.args)
        return emit(builder, *_as_vectors(context, builder, signature.args, values, like))

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(symbol, *kinds)(lower)


_define_operator((operator.add, operator.iadd), ir.IRBuilder.fadd, mask=False)
_define_operator((operator.sub, operator.isub), ir.IRBuilder.fsub, mask=False)
_define_operator((operator.mul, operator.imul), ir.IRBuilder.fmul, mask=False)
_define_operator((operator.truediv,), ir.IRBuilder.fdiv, mask=False)
_define_operator((operator.gt,), lambda build, a, b: build.fcmp_ordered(">", a, b), mask=True)
_define_operator((operator.lt,), lambda build, a, b: build.fcmp_ordered("<", a, b), mask=True)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    vector = context.get_value_type(_vector_of(kind))
    return builder.bitcast(
        element_address(context, builder, kind, array, offset), vector.as_pointer()
    )


@operation(simd.load)
def _(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return _vector_of(array)(array, types.intp), generate


@operation(simd.store)
def _(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return (types.void(array, types.intp, _vector_of(array)), generate) if array.mutable else None


@operation(simd.counting)
def _(typing: Any, array: Any) -> Any:
    vector = _vector_of(array)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(context.get_value_type(vector), list(map(float, range(vector.count))))

    return vector(array), generate


@operation(simd.lanes_of)
def _(typing: Any, array: Any) -> Any:
    count = _vector_of(array).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    bits = 32 if isinstance(a.type.element, ir.FloatType) else 64
    return call_linked(builder, f"llvm.fmuladd.v{a.type.count}f{bits}", a.type, a, b, c)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _extreme(a: Any, b: Any, emit: Callable[..., Any]) -> Any:
    if like := _first_vector(a, b):
        return _lane_by_lane(like, like, (a, b), emit)
    signature = types.float64(types.float64, types.float64)
    return signature, lambda context, builder, signature, values: emit(builder, *values)


@operation(simd.multiply_add)
def _(typing: Any, a: Any, b: Any, c: Any) -> Any:
    like = _first_vector(a, b, c)
    return _lane_by_lane(like, like, (a, b, c), _fused)


@operation(simd.maximum)
def _(typing: Any, a: Any, b: Any) -> Any:
    return _extreme(a, b, _larger)


@operation(simd.minimum)
def _(typing: Any, a: Any, b: Any) -> Any:
    return _extreme(
        a, b, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@operation(simd.where)
def _(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    like = _first_vector(a, b)
    return _lane_by_lane(like, like, (mask, a, b), ir.IRBuilder.select)


@operation(simd.rough_reciprocal)
def _(typing: Any, vector: Any) -> Any:
    """Negating a float's bits negates its exponent."""
    bits = vector.element.bitwidth
    twice_one = 2 * int(np.ones(1, f"f{bits // 8}").view(f"i{bits // 8}")[0])

    def emit(builder: Any, x: Any) -> Any:
        integers = ir.VectorType(ir.IntType(bits), vector.count)
        origin = ir.Constant(integers, [twice_one] * vector.count)
        return builder.bitcast(builder.sub(origin, builder.bitcast(x, integers)), x.type)

    return _lane_by_lane(vector, vector, (vector,), emit)


def _reduction(vector: Vector, combine: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, count = values[0], vector.count
        while count > 1:
            count //= 2
            halves = range(count), range(count, 2 * count)
            value = combine(builder, *(_pick(builder, value, half) for half in halves))
        return builder.extract_element(value, INT(0))

    return vector.element(vector), generate


@operation(simd.total)
def _(typing: Any, vector: Any) -> Any:
    return _reduction(vector, ir.IRBuilder.fadd)


@operation(simd.largest)
def _(typing: Any, vector: Any) -> Any:
    return _reduction(vector, _larger)


@cache
def _power_of_two_series(degree: int) -> list[float]:
    """Coefficients, lowest first, of a polynomial near 2^r on [−½, ½] that is exactly 1 at 0.

    It is the Taylor series with its higher terms folded into the lower by Chebyshev economisation.
    """
    series = np.polynomial.Polynomial(
        [math.log(2) ** k / math.factorial(k) for k in range(1, degree + 6)]
    )
    for top in range(degree + 4, degree - 1, -1):
        chebyshev = np.polynomial.Chebyshev.basis(top, [-0.5, 0.5])
        power = chebyshev.convert(kind=np.polynomial.Polynomial)
        series = (series - power * (series.coef[top] / power.coef[top])).truncate(top)
    return [1.0, *map(float, series.coef)]


def _polynomial(builder: Any, terms: list[Any], x: Any) -> Any:
    """Estrin's pairing, then Horner's rule: in one long chain, each multiply-add would wait."""
    while len(terms) > 3:
        pairs = [_fused(builder, b, x, a) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return reduce(lambda value, term: _fused(builder, value, x, term), reversed(terms))


@operation(simd.exp2)
def _(typing: Any, vector: Any) -> Any:
    """2^x = 2^k · 2^(x − k) for the nearest integer k: a polynomial, its exponent raised by k."""
    bits = vector.element.bitwidth
    mantissa, degree, least = (23, 5, -100.0) if bits == 32 else (52, 10, -1000.0)

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float, kind: Any = x.type) -> Any:
            return ir.Constant(kind, [value] * vector.count)

        integers = ir.VectorType(ir.IntType(bits), vector.count)
        rounder = constant(1.5 * 2.0**mantissa)  # Adding it leaves k in the lowest bits.
        shifted = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(shifted, rounder))
        power = _polynomial(builder, list(map(constant, _power_of_two_series(degree))), fraction)
        exponent = builder.shl(builder.bitcast(shifted, integers), constant(mantissa, integers))
        result = builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), x.type)
        return builder.select(builder.fcmp_ordered(">", x, constant(least)), result, constant(0.0))

    return _lane_by_lane(vector, vector, (vector,), emit)
