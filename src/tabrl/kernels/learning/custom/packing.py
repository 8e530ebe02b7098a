"""Handing the loop's values to the user's code, with no unboxing and no reference counts."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from tabrl.kernels.jit import kernel


class Packed:
    """`value` at `address`, where `unpack` finds it for as long as this object lives."""

    def __init__(self, value: tuple[Any, ...]) -> None:
        self._value, self._words = value, np.zeros(_most_words(value), np.int64)
        self.address = self._words.ctypes.data
        _pack(self.address, value)


def _most_words(value: Any) -> int:
    if isinstance(value, tuple):
        return 1 + sum(map(_most_words, value))
    return 5 + 2 * value.ndim if isinstance(value, np.ndarray) else 1


@intrinsic
def store(typing: Any, address: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))

    return numba.void(numba.intp, value), emit


@kernel
def _pack(address: int, value: tuple[Any, ...]) -> None:
    store(address, value)


@intrinsic
def unpack(typing: Any, handle: Any, kind: Any) -> Any:
    """The value of type `kind` at an address, or in an opaque type that is laid out as `kind` is."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        laid_out = context.get_value_type(signature.return_type)
        if arguments[0].type == laid_out:
            return arguments[0]
        return builder.load(builder.inttoptr(arguments[0], laid_out.as_pointer()))

    return kind.instance_type(handle, kind), emit


@intrinsic
def borrowed(typing: Any, array: Any) -> Any:
    """The array with no owner, so that the compiler can drop its reference counts."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), emit
