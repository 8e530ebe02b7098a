"""An estimate as a sum over independent units of a log, and its 95% interval."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tabrl.results.estimate import Estimate

MOST_OUTSIDE = 0.1  # steps of an episode whose outcome the log does not show


@dataclass(frozen=True)
class Sum:
    value: float
    terms: np.ndarray  # each unit's part of the error, centred
    variance: float = 0.0  # beyond that of the terms
    inflation: float = 1.0  # of the radius
    below: float = 0.0  # what bias may add to each end
    above: float = 0.0

    def plus(self, other: "Sum", sign: float = 1.0) -> "Sum":
        """Paired, unit by unit. The allowances stay this one's."""
        return replace(self, value=self.value + sign * other.value, terms=self.terms + sign * other.terms)

    def minus(self, other: "Sum") -> "Sum":
        return self.plus(other, -1.0)

    def widened(self, below: float, above: float, variance: float = 0.0) -> "Sum":
        return replace(
            self,
            below=float(self.below + below),
            above=float(self.above + above),
            variance=float(self.variance + variance),
        )

    @property
    def error(self) -> float:
        """The standard error of the terms alone."""
        return float(np.linalg.norm(self.terms))

    @property
    def significant(self) -> bool:
        """Whether chance would give so large a value in fewer than about one log in a hundred."""
        return bool(abs(self.value) > 1.3 * student_radius(self.terms))

    @property
    def radius(self) -> float:
        return self.inflation * student_radius(self.terms, self.variance)

    @property
    def low(self) -> float:
        return self.value - self.radius - self.below

    def estimate(self, **details: Any) -> Estimate:
        radius = self.radius
        return around(self.value, radius + self.below, radius + self.above, **details)


def student_radius(terms: np.ndarray, variance: float = 0.0) -> float:
    """Half the 95% interval of a sum of centred terms. If a few dominate, it has few degrees of freedom."""
    count, scale = len(terms), abs(terms).max() or 1.0
    squares = (terms / scale) ** 2
    freedom = np.clip(2 * squares.sum() ** 2 / (squares @ squares or 1.0), 1, count - 1)
    variance += scale**2 * squares.sum() * count / (count - 1)
    return float(stdtrit(freedom if squares.any() else count - 1, 0.975) * np.sqrt(variance))


def around(value: float, below: float, above: float, **details: Any) -> Estimate:
    rounding = 1e-9 * abs(value)
    return Estimate(
        float(value), float(value - below - rounding), float(value + above + rounding), details=details
    )


def beyond(outside: float) -> Estimate:
    return Estimate.unsupported(
        f"{min(outside, 1):.0%} of the policy lies outside the data: it takes steps whose outcome the log "
        "does not show, or never ends",
        outside=min(outside, 1.0),
    )
