"""Between indices and the integers, or tuples of them, that the user's code takes and gives."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from tabrl.kernels.users.conversions import is_number

Counts = int | tuple[int, ...]
_WORD, _HALF = ir.IntType(64), ir.IntType(32)


def _parts(builder: Any, value: Any, kind: Any) -> list[tuple[Any, Any]]:
    if not isinstance(kind, types.BaseTuple):
        return [(value, kind)]
    return list(zip(cgutils.unpack_tuple(builder, value, len(kind)), kind, strict=True))


@intrinsic
def label_of(typing: Any, index: Any, counts: Any) -> Any:
    """The integer, or tuple of them, that an index stands for."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(counts, types.BaseTuple):
            return arguments[0]
        rest, digits = builder.trunc(arguments[0], _HALF), []  # dividing half a word is quicker
        for count, _ in reversed(_parts(builder, arguments[1], counts)):
            digits.append(builder.zext(builder.urem(rest, builder.trunc(count, _HALF)), _WORD))
            rest = builder.udiv(rest, builder.trunc(count, _HALF))
        return context.make_tuple(builder, counts, digits[::-1])

    return counts(types.int64, counts), emit


@intrinsic
def index_of(typing: Any, label: Any, counts: Any) -> Any:
    """The label's index, or -1 if it is outside the counts."""
    if not isinstance(counts, types.BaseTuple):
        if not is_number(label):
            raise TypingError(f"tabrl: A state must be an integer, as `states` says, not {label}.")
    elif not (
        isinstance(label, types.BaseTuple) and len(label) == len(counts) and all(map(is_number, label))
    ):
        raise TypingError(
            f"tabrl: A state must be a tuple of {len(counts)} integers, as `states` says, not {label}."
        )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index, inside = _WORD(0), cgutils.true_bit
        sizes = _parts(builder, arguments[1], counts)
        for (part, kind), (count, _) in zip(_parts(builder, arguments[0], label), sizes, strict=True):
            if isinstance(kind, types.Float):
                small = builder.fcmp_ordered("<", builder.fmul(part, part), part.type(2.0**62))
                digit = builder.fptosi(builder.select(small, part, part.type(-1)), _WORD)
                inside = builder.and_(
                    inside, builder.fcmp_ordered("==", builder.sitofp(digit, part.type), part)
                )
            else:
                digit = context.cast(builder, part, kind, types.int64)
            inside = builder.and_(inside, builder.icmp_unsigned("<", digit, count))
            index = builder.add(builder.mul(index, count), digit)
        return builder.select(inside, index, _WORD(-1))

    return types.int64(label, counts), emit


@intrinsic
def outcome_of(typing: Any, returned: Any) -> Any:
    """What `step` returned, once it is known to have three parts."""
    if not isinstance(returned, types.BaseTuple) or len(returned) != 3:
        raise TypingError("tabrl: step must return (next_state, reward, terminated).")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, returned, arguments[0])
        return arguments[0]

    return returned(returned), emit
