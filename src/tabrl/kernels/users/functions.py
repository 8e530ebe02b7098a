"""Functions of Python's library that Numba lacks or computes differently, built on checked arithmetic."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from tabrl.errors import ProblemError
from tabrl.kernels.users.arithmetic import FAITHFUL, product_error, whole_power
from tabrl.kernels.users.conversions import EXACT, as_float, as_int, is_integral
from tabrl.kernels.users.sequences import is_array, uniform

_add, _times, _over, _quotient, _remainder = (
    FAITHFUL[getattr(operator, name), 2] for name in ("add", "mul", "truediv", "floordiv", "mod")
)
_log, _to_int = FAITHFUL[math.log, 1], FAITHFUL[int, 1]
_TENS = np.array([float(10**digits) for digits in range(23)])  # all that are exact
REPLACEMENTS: dict[tuple[Any, int | None], Any] = dict(FAITHFUL)  # None stands for any number of arguments


def _replaces(original: Any, *counts: int | None) -> Callable[[Any], Any]:
    """Register a function from the arguments' types to the code for them."""

    def register(choose: Any) -> Any:
        def stand_in() -> None: ...

        stand_in.__name__ = original.__name__
        overload(stand_in, jit_options={"forceinline": True}, strict=False)(choose)
        REPLACEMENTS.update({(original, count): stand_in for count in counts})
        return stand_in

    return register


def _replace_extreme(original: Any) -> None:
    of_two = FAITHFUL[original, 2]

    def of_one(items: Any) -> Any:
        rest = iter(uniform(items))
        for best in rest:
            for item in rest:
                best = of_two(best, item)
            return best
        raise ValueError("an empty sequence has no smallest or largest item")

    def of_several(*items: Any) -> Any:
        return of_sequence(items)

    for function in (of_one, of_several):  # the linker knows code by name
        function.__qualname__ += original.__name__
    of_sequence = _replaces(original, 1)(lambda items: of_one)
    _replaces(original, None)(lambda *items: of_several if len(items) > 1 else None)


_replace_extreme(min)
_replace_extreme(max)


@_replaces(sum, 1, 2)
def _sum(items: Any, start: Any = 0) -> Any:
    def in_order(items: Any, start: Any = 0) -> Any:
        total = _add(start, 0)
        for item in uniform(items):
            total = _add(total, item)
        return total

    def compensated(items: Any, start: Any = 0) -> Any:
        total, lost = float(start), 0.0
        for item in uniform(items):
            new = total + item
            lost += (total - new) + item if abs(total) >= abs(item) else (item - new) + total
            total = new
        return total + lost if math.isfinite(lost) else total

    kinds = list(items) if isinstance(items, types.BaseTuple) else [getattr(items, "dtype", None)]
    neumaier = sys.version_info >= (3, 12) and types.float64 in kinds and not is_array(items)
    return compensated if neumaier else in_order


@_replaces(math.prod, 1)
def _product(items: Any) -> Any:
    def product(items: Any) -> Any:
        total = 1
        for item in uniform(items):
            total = _times(total, item)
        return total

    return product


@_replaces(any, 1)
def _any(items: Any) -> Any:
    return lambda items: len([item for item in uniform(items) if item]) > 0


@_replaces(all, 1)
def _all(items: Any) -> Any:
    return lambda items: len([item for item in uniform(items) if not item]) == 0


@_replaces(divmod, 2)
def _divmod(a: Any, b: Any) -> Any:
    return lambda a, b: (_quotient(a, b), _remainder(a, b))


@_replaces(math.log, 2)
def _logarithm(x: Any, base: Any) -> Any:
    return lambda x, base: _over(_log(x), _log(base))


@_replaces(math.ldexp, 2)
def _scaled(x: Any, i: Any) -> Any:
    def scaled(x: Any, i: Any) -> Any:
        result = math.ldexp(float(x), max(-9999, min(i, 9999)))
        if math.isinf(result) and math.isfinite(x):
            raise OverflowError("math range error")
        return result

    return scaled


@_replaces(round, 2)
def _round(number: Any, ndigits: Any) -> Any:
    """Python rounds the exact value, so a product that only looks like a tie is not one."""

    def of_integer(number: Any, ndigits: Any) -> Any:
        unit = whole_power(10, max(-ndigits, 0))
        below, rest = divmod(_to_int(number), unit)
        return _times(below + (rest > unit - rest or (rest == unit - rest and below % 2 == 1)), unit)

    def of_float(number: Any, ndigits: Any) -> Any:
        value = float(as_float(number))
        if not math.isfinite(value):
            return value
        unit = _TENS[min(abs(ndigits), len(_TENS) - 1)]
        scaled = value * unit if ndigits >= 0 else value / unit
        if abs(ndigits) >= len(_TENS) or abs(scaled) >= EXACT // 2:
            raise ProblemError(
                "Compiled round() keeps at most 15 digits. Ask for fewer, or pass compile=False."
            )
        whole = np.rint(scaled)
        if abs(scaled - whole) == 0.5:
            above = product_error(value, unit)
            if ndigits < 0:
                above = value - scaled * unit - product_error(scaled, unit)
            whole = whole if above == 0 else scaled + math.copysign(0.5, above)
        return math.copysign(whole / unit if ndigits >= 0 else whole * unit, value)

    return (of_integer if is_integral(number) else of_float) if is_integral(ndigits) else None


@_replaces(math.factorial, 1)
def _factorial(n: Any) -> Any:
    def factorial(n: Any) -> Any:
        if as_int(n) < 0:
            raise ValueError("factorial() not defined for negative values")
        total = 1
        for factor in range(2, as_int(n) + 1):
            total = _times(total, factor)
        return total

    return None if isinstance(n, types.Float) else factorial


@_replaces(math.comb, 2)
def _combinations(n: Any, k: Any) -> Any:
    def combinations(n: Any, k: Any) -> Any:
        size, chosen = np.int64(as_int(n)), np.int64(as_int(k))
        if size < 0 or chosen < 0:
            raise ValueError("n and k must be non-negative integers")
        total = np.int64(chosen <= size)
        for count in range(1, min(chosen, size - chosen) + 1):
            shared = math.gcd(total, count)  # dividing first, so that only a result too large overflows
            total = _times(total // shared, (size - count + 1) // (count // shared))
        return total

    return None if isinstance(n, types.Float) or isinstance(k, types.Float) else combinations
