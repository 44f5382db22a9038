"""A type for Numba's compiled code: a vector of 16 floats, which a CPU works on all at once.

Numba would vectorise a plain loop over 16 floats by itself, but only after checking, each time,
that its arrays do not overlap. For so short a loop, the checks cost as much as the work. Each
function here is a few instructions for LLVM, which fits them to whatever CPU it finds. They use
`numba.extending`: each returns its types, and a function that writes its code.

Numba compiles again only when a file of loops changes, so touch those after changing this one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)


class VectorType(types.Type):
    pass


vector = VectorType("vector")
array = types.float32[:]  # of LANES entries, side by side


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, FLOATS)


def define_operator(symbol: Callable, instruction: Callable) -> None:
    """Let an operator, such as +, act on two vectors lane by lane."""

    def result_type(left: Any, right: Any) -> VectorType | None:
        return vector if left == right == vector else None

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return instruction(builder, *arguments, flags=["contract"])  # a * b + c may be one step

    type_callable(symbol)(lambda context: result_type)
    lower_builtin(symbol, VectorType, VectorType)(code)


define_operator(operator.add, ir.IRBuilder.fadd)
define_operator(operator.iadd, ir.IRBuilder.fadd)
define_operator(operator.sub, ir.IRBuilder.fsub)
define_operator(operator.mul, ir.IRBuilder.fmul)
define_operator(operator.truediv, ir.IRBuilder.fdiv)


def address(context: Any, builder: Any, floats: Any) -> Any:
    data = context.make_array(array)(context, builder, floats).data
    return builder.bitcast(data, FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, floats: Any) -> Any:
    """The vector that an array holds."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, arguments[0]), align=4)

    return vector(array), code


@intrinsic
def store(typing_context: Any, floats: Any, value: Any) -> Any:
    """Write a vector to an array."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], address(context, builder, arguments[0]), align=4)
        return context.get_dummy_value()

    return types.void(array, vector), code


@intrinsic
def full(typing_context: Any, number: Any) -> Any:
    """The vector with one number in every lane."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(FLOATS(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, INTEGERS(None))  # None stands for zeros

    return vector(types.float32), code


@intrinsic
def maximum(typing_context: Any, left: Any, right: Any) -> Any:
    """The larger number in each lane. Where either is NaN, it is the one on the left."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        return builder.select(builder.fcmp_ordered(">", right, left), right, left)

    return vector(vector, vector), code


def across_lanes(builder: Any, operation: str, *arguments: Any) -> Any:
    """Call one of LLVM's reductions, which may then take the lanes in any order."""
    kind = ir.FunctionType(ir.FloatType(), [argument.type for argument in arguments])
    name = f"llvm.vector.reduce.{operation}.v{LANES}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=("reassoc", "nnan", "nsz"))


@intrinsic
def sum_of_lanes(typing_context: Any, value: Any) -> Any:
    """One number: the sum of a vector."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return across_lanes(builder, "fadd", ir.FloatType()(0), *arguments)

    return types.float32(vector), code


@intrinsic
def largest_lane(typing_context: Any, value: Any) -> Any:
    """One number: the largest in a vector that has no NaN."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return across_lanes(builder, "fmax", *arguments)

    return types.float32(vector), code


@intrinsic
def keep(typing_context: Any, value: Any, bits: Any) -> Any:
    """`value` in each lane whose bit is set, and 0 in the others."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, bits = arguments
        return builder.select(builder.bitcast(bits, BITS), value, FLOATS(None))

    return vector(vector, types.uint16), code


@intrinsic
def two_to_the(typing_context: Any, whole_numbers: Any) -> Any:
    """2ⁿ in each lane. That float's bits are n + 127, and then 23 zeros."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        n = builder.fptosi(arguments[0], INTEGERS)
        exponent = builder.add(n, INTEGERS([127] * LANES))
        return builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), FLOATS)

    return vector(vector), code
