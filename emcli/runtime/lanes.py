"""Explicit vectors and plain pointers for numba kernels.

The compiler vectorises only an innermost loop. A kernel that keeps sums in registers across an outer loop of unknown
length has to say so itself, and then serves every number of columns with one compilation.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FLOATS = types.CPointer(types.float64)


class Lanes(types.Type):
    """Some floats that +, −, × and / treat side by side."""

    def __init__(self, width: int) -> None:
        super().__init__(f"lanes{width}")
        self.width, self.llvm = width, ir.VectorType(ir.DoubleType(), width)


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _address(builder: Any, pointer: Any, at: Any, kind: Lanes) -> Any:
    return builder.bitcast(builder.gep(pointer, [at]), kind.llvm.as_pointer())


def lanes(width: int) -> tuple[Any, Any]:
    """load(pointer, at) and splat(number), for vectors of this width."""
    kind = Lanes(width)

    @intrinsic
    def load(typing: Any, pointer: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(builder, values[0], values[1], kind), align=8)

        return kind(_FLOATS, types.intp), generate

    @intrinsic
    def splat(typing: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = builder.insert_element(kind.llvm(ir.Undefined), values[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))

        return kind(types.float64), generate

    return load, splat


@intrinsic
def store(typing: Any, pointer: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(builder, values[0], values[1], vector), align=8)

    return types.void(_FLOATS, types.intp, vector), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [builder.extract_element(values[0], ir.IntType(32)(lane)) for lane in range(vector.width)]
        while (half := len(parts) // 2) > 0:
            parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0]

    return types.float64(vector), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values, flags=("contract",))
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` if a < b. A comparison with NaN gives `otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return a(a, a, a, a), generate


def _constant(kind: Any, value: float, width: int) -> Any:
    return ir.VectorType(kind, width)([value] * width)


@intrinsic
def power_of_two(typing: Any, exponents: Any) -> Any:
    """For whole exponents from −1022 to 1023; and 0 for −1023."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        biased = builder.fadd(values[0], _constant(ir.DoubleType(), 2.0**52 + 1023, exponents.width))
        shift = _constant(ir.IntType(64), 52, exponents.width)
        return builder.bitcast(builder.shl(builder.bitcast(biased, shift.type), shift), exponents.llvm)

    return exponents(exponents), generate


@intrinsic
def exponent(typing: Any, vector: Any) -> Any:
    """The whole part of the binary logarithm of positive numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shift, big = _constant(ir.IntType(64), 52, vector.width), _constant(ir.DoubleType(), 2.0**52, vector.width)
        bits = builder.or_(
            builder.lshr(builder.bitcast(values[0], shift.type), shift), builder.bitcast(big, shift.type)
        )
        return builder.fsub(
            builder.bitcast(bits, vector.llvm), _constant(ir.DoubleType(), 2.0**52 + 1023, vector.width)
        )

    return vector(vector), generate


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """An array's floats by one index, with no strides to read and no check for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return _FLOATS(array), generate


@intrinsic
def past(typing: Any, pointer: Any, count: Any) -> Any:
    """The floats that follow the first `count`."""
    return _FLOATS(_FLOATS, types.intp), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


@intrinsic
def on_stack(typing: Any, length: Any) -> Any:
    """Floats that the compiler knows no array to overlap. Call it once, outside any loop."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = builder.alloca(ir.DoubleType(), size=values[0])
        room.align = 64
        return room

    return _FLOATS(types.intp), generate
