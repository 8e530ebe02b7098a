"""A log as an estimate sees it: counted, perhaps with weights on its rows, perhaps with its states split."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabrl.logs.counts import UNWEIGHTED, Outcomes, share
from tabrl.logs.model import Model, PairPolicy, PolicyModel
from tabrl.logs.steps import Steps

_SURE = 3.0  # standard errors
_PRESSING = 4.0  # times as often as the logged behaviour


class Weights(NamedTuple):
    """What makes a pair's rows stand for all its state's visits, if more than the state chose them."""

    rows: np.ndarray  # with a mean of 1 in each pair
    efficiency: np.ndarray  # by pair: the effective share of its rows
    missing: np.ndarray  # by pair: the share of its state's visits in which the action had no chance

    @staticmethod
    def of(seen: Outcomes, propensity: np.ndarray, missing: np.ndarray | None = None) -> "Weights | None":
        """Inverse propensities (Horvitz and Thompson, 1952). None if they add nothing to the state."""
        inverse, pair = 1 / propensity, seen.pair_of_row
        total, squares = seen.powers(inverse)
        if missing is None:  # the inverses of an action that was always possible add up to the visits
            highest = total + _SURE * np.sqrt((squares - total).clip(min=0))
            visits = seen.by_state(seen.visits)[seen.state]
            # With few rows the standard error is itself unsure: allow for as many unseen ones again.
            missing = (1 - (highest + _SURE**2 * (squares / total - 1)) / visits).clip(min=0)
        efficiency = share(total**2, squares * seen.visits)
        if efficiency.min() > 1 - 1e-6 and not missing.any():
            return None
        inverse *= (seen.visits / total)[pair]
        return Weights(inverse, efficiency, missing)

    def only(self, seen: Outcomes, states: np.ndarray) -> "Weights":
        """With plain rows outside these states, where all goes on as it did."""
        used = states[seen.state]
        rows = np.where(used[seen.pair_of_row], self.rows, 1.0)
        return Weights(rows, np.where(used, self.efficiency, 1.0), self.missing * used)


class Split(NamedTuple):
    """How a sample's states, its cells, divide those of the log that the policy is for."""

    whole: Outcomes
    parent: np.ndarray  # by cell
    pair: np.ndarray  # the whole's pair for each of the cells' pairs
    shown: np.ndarray  # by cell: whether it would have shown an action that is as common there as elsewhere
    extreme: np.ndarray  # by cell: whether its few rows hold the least or greatest value of a binned column
    mixes: bool  # whether the logged mix of a state differs from those of its cells


@dataclass(eq=False)
class Sample:
    log: Steps
    seen: Outcomes
    gamma: float
    weights: Weights | None = None
    split: Split | None = None

    @property
    def row_weights(self) -> np.ndarray:
        return UNWEIGHTED if self.weights is None else self.weights.rows

    @cached_property
    def past(self) -> Model:
        """The model of what was done."""
        return Model.of(self.log, self.seen, self.gamma)

    @cached_property
    def weighted_sums(self) -> np.ndarray:
        return self.seen.tally_all(self.row_weights)

    @cached_property
    def model(self) -> Model:
        """The model of what would happen to a policy that sees only the state."""
        past = self.past
        return (
            past if self.weights is None else Model(self.seen, self.seen.sums, self.gamma, self.weighted_sums)
        )

    def lifted(self, policy: PairPolicy, copies: bool) -> tuple[PairPolicy, np.ndarray]:
        """A policy of the log's own pairs on these, and the share of each state's steps that it cannot show.

        Where it has no weights, a policy that `copies` draws from the logged mix. Others go on as before.
        """
        seen, split = self.seen, self.split
        missing = np.zeros(seen.size)
        if split is not None:
            whole = split.whole
            chosen, weights = 1 - policy.rest(whole), policy.weights
            if copies and split.mixes:
                weights = policy.completed(whole, whole.behaviour)
            policy = PairPolicy(weights[split.pair] * (seen.support > 0))
            lacking = whole.by_state(weights)[split.parent] - seen.by_state(policy.weights)
            # A mix has rare actions, which a cell can lack by chance. It is the frequent ones that count.
            expected = lacking * seen.by_state(seen.support)
            missing += lacking.clip(min=0) * np.where(chosen[split.parent] > 0, split.shown, expected > 5)
        if self.weights is not None:
            missing += seen.by_state(policy.completed(seen, seen.behaviour) * self.weights.missing)
        return policy, missing

    def outside(self, found: PolicyModel, past: PolicyModel, missing: np.ndarray) -> float:
        """The steps of an episode whose outcome the log does not show, given each state's share of them."""
        outside = float(found.occupancy @ missing)
        if self.split is None:
            return outside + found.pooled
        # Cells are smaller than states, so more of them are seen only at a cut-off, whatever the policy.
        outside += max(found.pooled - past.pooled, 0.0)
        if self.split.extreme.any():  # a policy that presses past the last value seen may never come back
            new, old = (one.pooled + one.occupancy @ self.split.extreme for one in (found, past))
            outside += max(new - _PRESSING * max(old, 0.25 / self.log.episodes), 0.0) * found.model.horizon
        return float(outside)
