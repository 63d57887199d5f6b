"""Explicit vectors for Numba kernels.

A vector is four of the processor's registers wide, so that four independent chains of operations
hide each other's latency. LLVM lowers it to whatever the processor has. Vectors take the usual
operators, with scalars on the right spread over all lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

_FEATURES = llvmlite.binding.get_host_cpu_features()
_BYTES = 4 * (64 if _FEATURES.get("avx512bw") else 32 if _FEATURES.get("avx2") else 16)
LANES = _BYTES // 4
"""Lanes in a vector of float32 or int32."""
SHORT_LANES = _BYTES // 2
"""Lanes in a vector of uint16."""

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int = 0) -> None:
        self.dtype, self.lanes = dtype, lanes or _BYTES * 8 // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {self.lanes})")


class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


extending.register_model(Vector)(_Model)


def _lift(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A value as a vector: itself, or a scalar in every lane."""
    if isinstance(kind, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _lanewise(emit: Callable[..., Any], result: Any, vector: Vector, *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_lift(context, builder, v, k, vector) for v, k in pairs))

    return result(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    pointer = context.get_value_type(Vector(array.dtype)).as_pointer()
    return builder.bitcast(builder.gep(data, [values[1]]), pointer)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector that starts `offset` elements into a contiguous array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    return _lanewise(lambda _, value: value, Vector(scalar), Vector(scalar), scalar)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, *values: builder.select(*values), a, a, mask, a, b)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        name = f"llvm.fmuladd.v{a.lanes}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _lanewise(emit, a, a, a, b, c)


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        whole = ir.IntType(mask.lanes)
        return builder.icmp_unsigned("!=", builder.bitcast(value, whole), whole(0))

    return _lanewise(emit, types.boolean, mask, mask)


@intrinsic
def reinterpret(_: Any, vector: Any) -> Any:
    """The same bits: float32 as int32, or int32 as float32."""
    result = Vector(types.int32 if vector.is_float else types.float32)
    element = ir.IntType(32) if vector.is_float else ir.FloatType()
    target = ir.VectorType(element, vector.lanes)
    return _lanewise(lambda builder, value: builder.bitcast(value, target), result, vector, vector)


def _compare(builder: Any, vector: Vector, sign: str, a: Any, b: Any) -> Any:
    if vector.is_float:
        return builder.fcmp_ordered(sign, a, b)
    return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    def choose(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda ir, x, y: ir.select(_compare(ir, a, sign, x, y), x, y), a, a, a, b)

    return intrinsic(choose)


minimum, maximum = _extreme("<"), _extreme(">")


def _define(function: Any, name: str) -> None:
    def apply(_: Any, a: Any, b: Any) -> Any:
        if name[0] in "<>=":
            mask = Vector(types.boolean, a.lanes)
            return _lanewise(lambda builder, x, y: _compare(builder, a, name, x, y), mask, a, a, b)
        method = "f" + name if a.is_float else name
        return _lanewise(lambda builder, x, y: getattr(builder, method)(x, y), a, a, a, b)

    lowered = intrinsic(apply)

    def on_vectors(a: Any, b: Any) -> Any:
        return (lambda a, b: lowered(a, b)) if isinstance(a, Vector) else None

    extending.overload(function, strict=False)(on_vectors)


for _function, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.eq: "==",
}.items():
    _define(_function, _name)
