"""The maximum-likelihood model of a log, or of a part of it, and what a policy is worth there."""

from typing import NamedTuple

import numpy as np

from tabrl.errors import LogError
from tabrl.logs.chains import Chain, Moves, Pool
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.log import Log

KEEP = -1  # a state's choice: go on as logged


class PairPolicy(NamedTuple):
    """A policy over the logged pairs. What a state's weights leave over goes to the logged mix of actions."""

    weights: np.ndarray

    @staticmethod
    def of(seen: Outcomes, choice: np.ndarray) -> "PairPolicy":
        """From each state's pair, or KEEP."""
        weights = np.zeros(len(seen.state))
        weights[choice[choice != KEEP]] = 1
        return PairPolicy(weights)

    def rest(self, seen: Outcomes) -> np.ndarray:
        rest = 1 - seen.by_state(self.weights)
        return np.where(rest < 1e-9, 0.0, rest)

    def completed(self, seen: Outcomes, mix: np.ndarray) -> np.ndarray:
        return self.weights + self.rest(seen)[seen.state] * mix


class Model:
    """`sums` are those of `Outcomes.tally`."""

    def __init__(self, seen: Outcomes, sums: np.ndarray, gamma: float) -> None:
        self.seen, self.gamma = seen, gamma
        mass = sums[:, 0] * seen.weight
        self.count = seen.by_pair(mass)
        self.visits = seen.by_state(self.count)
        self.mix = share(self.count, self.visits[seen.state])
        # Taking one more visit to have gone as logged keeps a few lucky rows from forming a tight loop.
        self.trust = self.count / (self.count + 1)
        per_row = share(seen.weight, self.count[seen.pair])
        self.probability, self._paid = sums[:, 0] * per_row, sums[:, 1] * per_row
        self.reward, self._square = seen.by_pair(self._paid), seen.by_pair(sums[:, 2] * per_row)
        total = mass.sum() or 1.0
        self.pool = Pool(
            np.bincount(seen.successor, mass, seen.size + 1) / total, self.count @ self.reward / total
        )

    @staticmethod
    def of(log: Log, gamma: float) -> "Model":
        log.outcomes.refuse_empty(log.name)
        model = Model(log.outcomes, log.outcomes.sums, gamma)
        if not model.solvable:
            raise LogError(
                f"No episode of {log.name} ends, so at gamma 1 returns have no total. Use a gamma below 1."
            )
        return model

    @property
    def solvable(self) -> bool:
        return bool(self.pool.probability[-1] > 0 or (self.gamma < 1 and self.count.any()))

    def weights(self, rule: PairPolicy) -> np.ndarray:
        """The probability of each pair, with the mix in place of pairs that this model lacks."""
        return PairPolicy(rule.weights * (self.count > 0)).completed(self.seen, self.mix)

    def moves(self, rule: PairPolicy, cost: np.ndarray | float = 0.0) -> Moves:
        seen, weights = self.seen, self.weights(rule)
        probability = weights[seen.pair] * self.probability
        used = np.flatnonzero(probability)
        reward = seen.by_state(weights * self.reward - rule.weights * cost)
        return Moves(seen.origin[used], seen.successor[used], probability[used], reward)

    def chain(self, rule: PairPolicy, cost: np.ndarray | float = 0.0) -> Chain:
        return Chain(self.moves(rule, cost), self.pool, self.gamma)

    def q(self, v: np.ndarray) -> np.ndarray:
        return self.reward + self.gamma * self.seen.by_pair(self.probability * v[self.seen.successor])

    def variance(self, v: np.ndarray, q: np.ndarray) -> np.ndarray:
        """For each pair, the variance of r + γv(s′) among its rows."""
        ahead = self.gamma * v[self.seen.successor] - (q - self.reward)[self.seen.pair]
        onward = self.seen.by_pair(ahead * (self.probability * ahead + 2 * self._paid))
        return (self._square - self.reward**2 + onward).clip(min=0)

    def mixed(self, by_pair: np.ndarray) -> np.ndarray:
        """Each state's mean under the logged mix."""
        return self.seen.by_state(self.mix * by_pair)
