"""Single machine operations that Numba has no spelling for."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

signed: Any = np.int64
u: Any = np.uint64  # an unsigned index spares Numba's check for a negative one


@intrinsic
def wide_product(typing: Any, left: Any, right: Any) -> Any:
    """The high and low words of an unsigned 64 × 64-bit product."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = [builder.trunc(builder.lshr(product, wide(64)), word), builder.trunc(product, word)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit


@intrinsic
def either(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A conditional move, for a coin flip that a branch would mispredict."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def seldom(typing: Any, condition: Any) -> Any:
    """The condition, marked as rare, so that the usual path keeps the registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        expect = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(bit, [bit, bit]), "llvm.expect.i1"
        )
        return builder.call(expect, [arguments[0], bit(0)])

    return types.boolean(types.boolean), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading an entry of a flat array into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])

    return types.void(array, types.int64), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """memcpy between two addresses."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, origin = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, to, origin, arguments[2], 1)

    return types.void(types.intp, types.intp, types.intp), emit


@intrinsic
def each(typing: Any, function: Any, columns: Any, shared: Any) -> Any:
    """The tuple of `function(i, *(column[i] for column in columns), *shared)` for every i.

    The calls are laid out one after another, so the entries of a column may differ in type.
    """
    calls = [
        typing.resolve_function_type(function, (types.int64, *row, *shared), {})
        for row in zip(*columns, strict=True)
    ]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lists, common = (cgutils.unpack_tuple(builder, argument) for argument in arguments[1:])
        rows = zip(*(cgutils.unpack_tuple(builder, column) for column in lists), strict=True)
        results = [
            context.get_function(function, call)(builder, [ir.IntType(64)(place), *row, *common])
            for place, (call, row) in enumerate(zip(calls, rows, strict=True))
        ]
        return context.make_tuple(builder, signature.return_type, results)

    return types.Tuple([call.return_type for call in calls])(function, columns, shared), emit


@intrinsic
def opaque(typing: Any, number: Any) -> Any:
    """The integer, hidden from the optimiser. As a counter, it keeps a short loop from being unrolled."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", arguments, side_effect=False)

    return types.int64(types.int64), emit
