"""A policy that came from a log: it knows which, and can borrow an answer for a state that was never seen."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tabrl.problems.spaces.columns import Combinations
from tabrl.problems.spaces.labels import Range
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy

ANY = -1  # in a coarser state, the code of a column that it leaves out


def fingerprint(visits: np.ndarray, paid: np.ndarray | None = None) -> str:
    """Of a log, from the count and total reward of each pair. That of the counts alone is its beginning."""
    parts = [visits.astype("<i8")] + ([] if paid is None else [paid.astype("<f4")])  # rounded: sums vary
    return "log-" + "".join(hashlib.sha256(part.tobytes()).hexdigest()[:6] for part in parts)


@dataclass(frozen=True)
class Origin:
    """The rows that chose a policy must not judge it afresh, so it carries what `fit` made of them."""

    fingerprint: str
    gamma: float | None = None
    scores: Mapping[str, Estimate] = field(default_factory=dict)


class FittedPolicy(Policy):
    """`coarser` has the `codes`, action `weights` and `changed` flags of coarser states, the finest first."""

    def __init__(self, policy: Policy, origin: Origin, coarser: Mapping[str, np.ndarray]) -> None:
        super().__init__(policy.states, policy.actions, policy.choices)
        self.weights, self.origin, self.coarser = policy.weights, origin, coarser

    @cached_property
    def combinations(self) -> Combinations:
        return Combinations.of(self.states)

    @cached_property
    def _levels(self) -> list[tuple[np.ndarray, np.ndarray, Combinations]]:
        """For each set of columns: which they are, its rows in `coarser`, and those as labels."""
        if not self.coarser:
            return []
        codes = self.coarser["codes"]
        begins = np.flatnonzero(np.diff(codes != ANY, axis=0).any(axis=1)) + 1
        return [
            (codes[rows[0]] != ANY, rows, Combinations(self.combinations.parts, codes[rows]))
            for rows in np.split(np.arange(len(codes)), begins)
        ]

    def lenders(self, codes: np.ndarray) -> np.ndarray:
        """For each row of per-column codes, the finest coarser state that holds it, or -1."""
        found = np.full(len(codes), -1)
        for kept, rows, labels in self._levels:
            asked = np.flatnonzero((found < 0) & (codes >= 0).all(axis=1))
            place = labels.indices(np.where(kept, codes[asked], ANY))
            found[asked] = np.where(place >= 0, rows[place], -1)
        return found

    def borrowed(self, state: Any) -> np.ndarray | None:
        """The weights for a combination of known values that the log never showed."""
        if not self.coarser or self.states.find(state) >= 0:
            return None
        lender = self.lenders(np.array([self.combinations.codes_of(state)]))[0]
        return None if lender < 0 else np.asarray(self.coarser["weights"][lender])

    def __call__(self, state: Any, t: int = 0, *, mask: Any = None) -> Any:
        weights = self.borrowed(state)
        if weights is None:
            return super().__call__(state, t, mask=mask)
        return Policy(Range(1), self.actions, weights=weights[None])(0, mask=mask)

    def probabilities(self, state: Any, t: int = 0) -> dict[Hashable, float]:
        weights = self.borrowed(state)
        if weights is None:
            return super().probabilities(state, t)
        return {self.actions.key(action): float(weight) for action, weight in enumerate(weights)}
