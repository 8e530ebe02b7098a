"""The `rng` that a compiled simulator gets: Numba's `Generator`, with the usual calls that it lacks."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic, overload_method, register_model
from numba.np.random.generator_core import NumPyRandomGeneratorTypeModel


class Rng(types.NumPyRandomGeneratorType):
    """A subtype, so that its methods change nothing for other users of Numba."""


register_model(Rng)(NumPyRandomGeneratorTypeModel)
_RNG, _PLAIN = Rng("rng"), types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
_RNG.name = "rng"


@intrinsic
def generator_at(typing: Any, address: Any) -> Any:
    """A generator over the `bitgen_t` struct at `address`, without the cost of unboxing one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer())
        bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(
            context, builder
        )
        for place, field in enumerate(
            ("state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")
        ):
            setattr(bits, field, builder.load(cgutils.gep(builder, words, place)))
        generator = cgutils.create_struct_proxy(_RNG)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return _RNG(types.intp), emit


@intrinsic
def _plain(typing: Any, rng: Any) -> Any:
    return _PLAIN(rng), lambda context, builder, signature, arguments: arguments[0]


def _is_given(argument: Any) -> bool:
    return not (argument is None or isinstance(argument, types.NoneType | types.Omitted))


@overload_method(Rng, "integers", strict=False)
def _integers(
    rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
) -> Any:
    def between(
        rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
    ) -> Any:
        start, stop = (0, low) if high is None else (low, high)
        return _plain(rng).integers(start, stop, size, dtype, endpoint)

    return between


@overload_method(Rng, "choice", strict=False)
def _choice(rng: Any, a: Any, p: Any = None) -> Any:
    """One of `a`, or a number below it, drawn as NumPy does."""

    def of_sequence(rng: Any, a: Any, p: Any = None) -> Any:
        return a[rng.choice(len(a), p=p)]

    def evenly(rng: Any, a: Any, p: Any = None) -> Any:
        return _plain(rng).integers(0, a)

    def weighted(rng: Any, a: Any, p: Any = None) -> Any:
        running = np.cumsum(np.asarray(p))
        if len(running) != a or not abs(running[-1] - 1) < 1e-7:
            raise ValueError("p needs one probability for each choice, and they must sum to 1")
        return np.searchsorted(running / running[-1], rng.random(), side="right")

    if _is_given(p) and not isinstance(p, types.Array | types.List | types.UniTuple):
        return None  # such as NumPy's second argument, `size`
    return of_sequence if not isinstance(a, types.Integer) else weighted if _is_given(p) else evenly
