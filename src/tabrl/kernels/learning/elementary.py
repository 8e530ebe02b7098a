"""Powers, logarithms and exponentials from a small table and a short series, accurate to a few roundings.

A call to the C library would cost more than a whole step, since it also empties the registers.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline

LARGEST_POWER = 2.0  # in size; beyond it the series would be too short
_BITS, _EXPONENTS = 10, 1024  # of a mantissa that the table resolves; of doubles from 1 up
_CELLS = 1 << _BITS
_TWOS = np.exp2(np.arange(256) / 256)
_LOGS = np.log1p(np.arange(_CELLS) / _CELLS)
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits


class Raiser(NamedTuple):
    table: np.ndarray  # the power of each cell of mantissas, then the factor times that of each exponent
    series: tuple[float, float, float, float]  # of (1 + r) to the power


@lru_cache(maxsize=64)
def raiser(factor: float, power: float) -> Raiser:
    """For `factor * x**power`, where the power is negative."""
    table = np.append(
        (1 + np.arange(_CELLS) / _CELLS) ** power, factor * np.exp2(np.arange(_EXPONENTS) * power)
    )
    first, second, third, fourth = (math.prod((power - k) / (k + 1) for k in range(n)) for n in range(1, 5))
    return Raiser(table, (first, second, third, fourth))


@inline
def _split(x: float) -> tuple[int, int, float]:
    """`x` as (1 + mantissa / cells) × 2**exponent × (1 + r), where r is tiny."""
    cell = u(np.float64(x).view(np.uint64) >> u(52 - _BITS))
    corner = u(cell << u(52 - _BITS)).view(np.float64)
    return cell & u(_CELLS - 1), (cell >> u(_BITS)) - u(1023), (x - corner) / corner


@inline
def log(x: float) -> float:
    """`x` is finite and at least 1."""
    mantissa, exponent, r = _split(x)
    return _LOGS[mantissa] + signed(exponent) * math.log(2) + r * (1 - r / 2 + r * r * (1 / 3 - r / 4))


@inline
def raised(raiser: Raiser, x: float) -> float:
    """`x` is finite and at least 1."""
    (mantissa, exponent, r), (first, second, third, fourth) = _split(x), raiser.series
    rough = raiser.table[mantissa] * raiser.table[u(_CELLS) + exponent]
    return rough + rough * r * (first + r * second + r * r * (third + r * fourth))


@inline
def exp(x: float) -> float:
    """For `x` of at most 0. It is 0 below −700, and for NaN."""
    shifted = x * (256 / math.log(2)) + _ROUNDER
    steps = signed(np.float64(shifted).view(np.int64))
    r = x - (shifted - _ROUNDER) * (math.log(2) / 256)
    rough = signed(np.float64(_TWOS[u(steps & 255)]).view(np.int64) + (steps >> 8 << 52)).view(np.float64)
    return rough + rough * r * (1 + r / 2 + r * r * (1 / 6 + r * (1 / 24))) if x > -700 else 0.0
