"""Values laid out in memory, so that one address hands any of them to a function that is compiled apart."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from tabrl.kernels.jit import kernel


class Packed:
    """`value` at `address`, where `unpack(address, kind)` finds it for as long as this object lives."""

    def __init__(self, value: tuple[Any, ...]) -> None:
        self.value, self.kind = value, numba.typeof(value)
        self._words = np.zeros(_most_words(value), np.int64)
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
def unpack(typing: Any, address: Any, kind: Any) -> Any:
    """Only the parts that are then used cost a load."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        laid_out = context.get_value_type(signature.return_type)
        return builder.load(builder.inttoptr(arguments[0], laid_out.as_pointer()))

    return kind.instance_type(numba.intp, kind), emit
