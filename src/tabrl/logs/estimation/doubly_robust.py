"""What a policy is worth, from rows that had no part in choosing or modelling it.

Each fold's rows correct the value that a model of the other folds gives: the estimate is that value plus the
rows' TD errors, each weighted by how much more often the policy meets its state and action than the log did.
It is right if either the values or the weights are: it is doubly robust.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tabrl.kernels.logs.passes import correct
from tabrl.logs.counts import share
from tabrl.logs.estimation.folds import MIN_STRETCHES, Fold, Folds
from tabrl.logs.model import Model, PairPolicy
from tabrl.results.estimate import Estimate

MOST_OUTSIDE = 0.1
_OVERLAP = 1.1  # the folds' terms are not quite independent, since each one's rows shape the others' weights


class PolicyModel:
    """A policy as a model sees it. A `soft` occupancy leans to the logged behaviour where rows are few."""

    def __init__(self, model: Model, rule: PairPolicy, start: np.ndarray, soft: bool = False) -> None:
        chain = model.chain(rule)
        self.model, self.rule, self.holes = model, rule, chain.holes
        self.v = chain.values
        self.q = model.q(self.v)
        if soft and rule.weights.any():
            chain = model.chain(PairPolicy(rule.weights * model.trust))
        self.occupancy, self.pooled = chain.occupancy(start, model.visits)

    def doubt(self, outside: float) -> float:
        """How far off the value may be, if `outside` steps of an episode have consequences not in the log."""
        return outside * float(np.ptp(self.q[self.model.count > 0]))


@dataclass
class DoublyRobustTerms:
    """The terms of an estimate, one for each stretch of the log."""

    corrections: np.ndarray
    starts: np.ndarray  # by episode: the model's value of its first state
    powers: np.ndarray  # the sums of the weights, their squares and their fourth powers
    reweighted: bool = False
    largest: float = 0.0  # TD error

    @staticmethod
    def blank(folds: Folds) -> "DoublyRobustTerms":
        return DoublyRobustTerms(np.zeros(folds.size), np.zeros(folds.log.episodes), np.zeros(3))

    def add(self, folds: Folds, fold: Fold, rule: PairPolicy) -> None:
        model, seen, log = fold.model, fold.model.seen, folds.log
        outlook = PolicyModel(model, rule, fold.start, soft=True)
        v, holes = outlook.v, outlook.holes
        # Where the policy is the logged one, rows need no reweighting by action and are compared with v.
        kept, taken = rule.rest(seen) == 1, rule.completed(seen, seen.behaviour)
        expected = np.where(
            kept[seen.state] | (model.count == 0), model.mixed(outlook.q)[seen.state], outlook.q
        )
        expected = np.where(holes[seen.state], v[seen.state], expected)
        terms = np.column_stack(
            [
                np.where(holes, np.nan, share(outlook.occupancy, model.visits))[seen.origin],
                share(taken, seen.behaviour)[seen.pair] * seen.weight,
                np.where(seen.weight > 0, model.gamma * v[seen.successor] - expected[seen.pair], 0.0),
            ]
        )
        # If episodes last too long in the model, its weights add up to more episodes than there are.
        leaving = np.where(seen.successor == seen.size, 1.0, 1 - model.gamma) * fold.counts
        excess = np.nansum(terms[:, 0] * terms[:, 1] * leaving) / (1 - fold.start.sum())
        terms[:, 0] /= max(excess, 1.0)
        opening = np.zeros(folds.size)
        opening[folds.opener] = 1 / log.episodes
        arguments = (opening, seen.of_row, log.reward, terms, model.gamma, self.corrections)
        *powers, largest = correct(folds.first, fold.held, *arguments)
        self.powers += powers
        self.reweighted |= not kept.all()
        self.largest = max(self.largest, largest)
        held = folds.fold[folds.opener] == folds.fold[fold.held[0]]
        self.starts += np.where(folds.long, fold.portion, held) * v[folds.start_state]

    def __sub__(self, other: "DoublyRobustTerms") -> "DoublyRobustTerms":
        return replace(
            self, corrections=self.corrections - other.corrections, starts=self.starts - other.starts
        )

    @property
    def value(self) -> float:
        return float(self.starts.mean() + self.corrections.sum())

    @property
    def effective_steps(self) -> float:
        return float(self.powers[0] ** 2 / (self.powers[1] or 1.0))

    def estimate(
        self, folds: Folds, *, variance: float = 0, below: float = 0, above: float = 0, **details: Any
    ) -> Estimate:
        """`variance` is added to that of the terms, and `below` and `above` to the ends of the interval."""
        terms = self.corrections - self.corrections.mean()
        terms[folds.opener] += (self.starts - self.starts.mean()) / len(self.starts)
        # A rare reward may be missing: allow for one more, at a typical weight.
        surprise = self.largest**2 * self.powers[2] / (self.powers[1] or 1.0)
        radius = student_radius(terms, variance + surprise) * (_OVERLAP if self.reweighted else 1)
        return around(self.value, radius + below, radius + above, **details)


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


def obstacle(folds: Folds) -> str | None:
    """Why nothing can be estimated from this log, if so."""
    if folds.size < MIN_STRETCHES:
        return f"the log is too small: it needs {MIN_STRETCHES} episodes, or {10 * MIN_STRETCHES} steps"
    if not folds.log.reward.any():
        return "every reward in the log is 0"
    return None


TOO_FEW_ENDINGS = "too few episodes end, or show what followed a step"


def beyond(outside: float) -> Estimate:
    return Estimate.unsupported(
        f"{min(outside, 1):.0%} of the policy lies outside the data: it takes steps whose outcome the log "
        "does not show, or never ends",
        outside=min(outside, 1.0),
    )
