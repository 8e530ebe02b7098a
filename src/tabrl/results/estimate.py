"""A number and how sure it is."""

import math
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. An exact one has `low == value == high`.

    Attributes
    ----------
    value, low, high : float
        The estimate and the ends of its interval. All three are NaN where the data support no number.
    exact : bool
        Whether it was computed from a model.
    note : str
        Why there is no number, or what else a reader must know.
    details : dict
        How it was obtained, such as the discount and the time limit.

    Examples
    --------
    >>> tabrl.evaluate("FrozenLake-v1", "uniform")
    Estimate(value=0.01394, exact=True)
    """

    value: float
    low: float
    high: float
    exact: bool = False
    note: str = ""
    details: dict[str, Any] = field(default_factory=dict, hash=False)  # how it was obtained

    @classmethod
    def exactly(cls, value: float, **details: Any) -> "Estimate":
        return cls(float(value), float(value), float(value), True, details=details)

    @classmethod
    def unsupported(cls, why: str, **details: Any) -> "Estimate":
        return cls(math.nan, math.nan, math.nan, note=why, details=details)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if math.isnan(self.value):
            return f"no estimate: {self.note}"
        sureness = "exact" if self.exact else f"95% interval {short(self.low)} to {short(self.high)}"
        return f"{short(self.value)} ({sureness})" + (f"; {self.note}" if self.note else "")

    def __repr__(self) -> str:
        interval = "" if self.exact else f"low={short(self.low)}, high={short(self.high)}, "
        note = f", note={self.note!r}" if self.note else ""
        return f"Estimate(value={short(self.value)}, {interval}exact={self.exact}{note})"


def short(value: float) -> str:
    """A number as people read it: four digits, and no exponent for sums of money."""
    return f"{value:.1f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
