"""The ranges and counts of bins that the user left open, from a spell of random play.

docs/methods/bins.md has the reasons for the constants.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tabrl.problems.spaces.intervals import Intervals

PILOT_STEPS = 5000
TAIL = 0.005  # the share of random play that may fall beyond each end of a range
STATES = 20_000  # about as many combinations are aimed at
REACH = 4  # times as wide as random play, a good policy may range where the space has bounds
FEWEST, MOST = 2, 100  # bins in a dimension
_UNBOUNDED = 1e9  # spaces often write the largest float or integer for "no bound"


def is_bound(end: float) -> bool:
    return abs(end) < _UNBOUNDED


def held(rng: np.random.Generator) -> Iterator[bool]:
    """For each step of the pilot, whether it keeps the last action. Dithering alone gets nowhere."""
    while True:
        yield False
        yield from [True] * (int(2 ** rng.uniform(0, 6)) - 1)


def completed(ends: Sequence[float], seen: np.ndarray | None) -> list[float]:
    """A range whose missing ends are taken from the values `seen`, if any."""
    low, high = (0.0, 0.0) if seen is None else _covered(seen)
    if not any(map(is_bound, ends)) and low < 0 < high and max(-low, high) < 2 * min(-low, high):
        low, high = -max(-low, high), max(-low, high)  # zero is then an edge or a middle, as it should be
    low, high = (float(end) if is_bound(end) else own for end, own in zip(ends, (low, high), strict=True))
    if low < high or all(map(is_bound, ends)):
        return [low, high]
    return [high - 1, high] if is_bound(ends[1]) else [low, low + 1]


def _covered(seen: np.ndarray) -> tuple[float, float]:
    """Rounded outward to two digits of its width."""
    finite = seen[np.isfinite(seen)] if np.isfinite(seen).any() else np.zeros(1)
    low, high = np.quantile(finite, [TAIL, 1 - TAIL])
    if low == high:
        low, high = finite.min(), finite.max()
    unit = 10 ** (np.floor(np.log10((high - low) or 1.0)) - 1)
    return float(np.floor(low / unit) * unit), float(np.ceil(high / unit) * unit)


def for_states(low: np.ndarray, high: np.ndarray, seen: np.ndarray, others: int = 1) -> list[Intervals]:
    """Bins for an observation with these bounds, whose discrete parts have `others` combinations."""
    whole = [_whole_numbers(column) for column in seen.T]
    for values in whole:
        others *= len(values) or 1
    free = sum(len(values) == 0 for values in whole)
    count = int(np.clip(2 * round((STATES / min(others, STATES)) ** (1 / max(free, 1)) / 2), FEWEST, MOST))
    return [
        Intervals.around(values) if len(values) else Intervals.even(count, *_range(column, *bounds))
        for values, column, *bounds in zip(whole, seen.T, low, high, strict=True)
    ]


def _whole_numbers(seen: np.ndarray) -> np.ndarray:
    """The values of a dimension that is really a flag or a small count; else none."""
    values = np.unique(seen)
    return values if 1 < len(values) <= 10 and (values % 1 == 0).all() else values[:0]


def _range(seen: np.ndarray, low: float, high: float) -> list[float]:
    """Bounds are often far too wide, and random play too narrow."""
    least, most = completed([-np.inf, np.inf], seen)
    if seen.min() == seen.max() and is_bound(low) and is_bound(high) and low < high:
        return [low, high]
    beyond = (REACH - 1) / 2 * (most - least)
    ends = [
        max(low, least - beyond) if is_bound(low) else least,
        min(high, most + beyond) if is_bound(high) else most,
    ]
    return ends if ends[0] < ends[1] else [least, most]  # an environment may stray from its own space


def is_whole(seen: np.ndarray) -> bool:
    """Whether these floats only ever held whole numbers, which then need no bins."""
    return bool(np.isfinite(seen).all() and (seen % 1 == 0).all())


def action_levels(dimensions: int) -> int:
    """An odd number, so that the middle, which often means doing nothing, is among them."""
    return 5 if dimensions <= 2 else 3
