"""Validation of plain settings, and the stated size limits."""

import math
import secrets
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from tabrl.errors import ProblemError, SettingError, suggestion

MAX_PAIRS = 100_000_000  # states × actions
MAX_OUTCOMES = 1_000_000_000  # non-zero transition probabilities
MAX_COUNT = 2**62  # steps, episodes and other counts


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number from `low` (excluded if `above`) to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        real = float(value)
        if math.isfinite(real) and low <= real <= high and not (above and real == low):
            return real
    bounds = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
    bounds += [f"at most {high:g}"] if high < math.inf else []
    raise SettingError(f"{name} must be a finite number {' and '.join(bounds)}".strip() + f", not {value!r}.")


def count(name: str, value: Any, low: int = 1, high: int = MAX_COUNT) -> int:
    """A whole number in range; 1e6 is one."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < low:
        raise SettingError(f"{name} must be a whole number, at least {low}, not {value!r}.")
    if value > high:
        raise SettingError(f"{name} is {int(value):,}; the limit is {high:,}.")
    return int(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    raise SettingError(
        f"{name} must be one of {', '.join(options)}, not {value!r}.{suggestion(value, options)}"
    )


def discount(gamma: Any, own: float | None = None) -> float:
    """The discount given, or else the problem's own. It is never guessed."""
    if gamma is None and own is None:
        raise SettingError("gamma is needed, because it changes the answer: give a discount from 0 to 1.")
    return number("gamma", own if gamma is None else gamma, 0, 1)


def seed(value: Any) -> int:
    """The seed given, or a fresh one that is short enough to type again."""
    return secrets.randbits(32) if value is None else count("seed", value, 0, 2**63 - 1)


def table_size(states: int, actions: int) -> None:
    if states * actions > MAX_PAIRS:
        raise ProblemError(
            f"A table of {states:,} states × {actions:,} actions is too large: the limit is "
            f"{MAX_PAIRS:,} pairs. Use fewer or coarser states or actions."
        )
