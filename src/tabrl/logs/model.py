"""The maximum-likelihood model of a log, or of a part of it, and what a policy is worth there."""

from typing import NamedTuple

import numpy as np

from tabrl.errors import LogError
from tabrl.kernels.logs.sweeps import look_ahead, normalise
from tabrl.logs.chains import Chain, Pool
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.steps import Steps
from tabrl.planning.bellman import SparseModel
from tabrl.problems.mdp.counts import from_counts
from tabrl.problems.mdp.model import MDP

KEEP = -1  # a state's choice: go on as logged
FINE = 1e-7  # the error of reported values, as a share of the rewards' spread


class PairPolicy(NamedTuple):
    """A policy over the logged pairs. What a state's weights leave over goes to the logged mix of actions."""

    weights: np.ndarray

    @staticmethod
    def of(seen: Outcomes, choice: np.ndarray | None = None) -> "PairPolicy":
        """From each state's pair, or KEEP. Without a choice, the logged behaviour."""
        weights = np.zeros(len(seen.state))
        if choice is not None:
            weights[choice[choice != KEEP]] = 1
        return PairPolicy(weights)

    def rest(self, seen: Outcomes) -> np.ndarray:
        rest = 1 - seen.by_state(self.weights)
        return np.where(rest < 1e-9, 0.0, rest)

    def completed(self, seen: Outcomes, mix: np.ndarray) -> np.ndarray:
        weights: np.ndarray = self.weights + self.rest(seen)[seen.state] * mix
        return weights


class Model:
    """From the tallies of `Outcomes.tally`: of plain rows, and of the same rows with weights, if any."""

    def __init__(
        self, seen: Outcomes, sums: np.ndarray, gamma: float, weighted: np.ndarray | None = None
    ) -> None:
        self.seen, self.gamma = seen, gamma
        self.latest: np.ndarray | None = None  # the last values found, as a guess for the next
        self._logged: tuple[Chain, np.ndarray] | None = None
        self.probability, self._paid = np.empty((2, len(seen.pair)))
        self._moments = np.empty((3, len(seen.state)))
        weighted = sums if weighted is None else weighted
        normalise(seen.indptr, seen.weight, sums, weighted, self.probability, self._paid, self._moments)
        self.count, self.reward = self._moments[:2]
        # The ending is one more state, whose one pair has no outcome.
        begins = (
            np.append(seen.state_indptr, np.uint32(len(self.count) + 1)),
            np.append(seen.indptr, seen.indptr[-1]),
        )
        self._pairs = SparseModel(*begins, seen.successor, self.probability, np.append(self.reward, 0.0))
        self.visits = seen.by_state(self.count)
        self.mix = share(self.count, self.visits[seen.state])
        # Taking one more visit to have gone as logged keeps a few lucky rows from forming a tight loop.
        self.trust = self.count / (self.count + 1)
        total = self.visits.sum() or 1.0
        arrivals = np.bincount(seen.successor, sums[:, 0] * seen.weight, seen.size + 1)
        self.pool = Pool(arrivals / total, float(self.count @ self.reward / total))
        square = self.count @ self._moments[2] / total
        self.spread = float(max(square - self.pool.reward**2, 1e-8 * square) ** 0.5)  # of the rewards
        # Estimates are immune to small errors, so they are solved only to well within their sampling noise.
        self.rough = min(0.2 * (seen.size / float(total)) ** 0.5, 0.03)
        self.horizon = 1 / max(1 - gamma + gamma * float(self.pool.probability[-1]), 1e-12)

    @staticmethod
    def of(log: Steps, seen: Outcomes, gamma: float) -> "Model":
        seen.refuse_empty(log.name)
        model = Model(seen, seen.sums, gamma)
        if not model.solvable:
            raise LogError(
                f"No episode of {log.name} ends, so at gamma 1 returns have no total. Use a gamma below 1."
            )
        return model

    @property
    def solvable(self) -> bool:
        return bool(self.pool.probability[-1] > 0 or (self.gamma < 1 and self.count.any()))

    def chain(self, policy: PairPolicy, cost: np.ndarray | None = None) -> Chain:
        """The logged mix takes the place of pairs that this model lacks."""
        seen = self.seen
        weights = PairPolicy(policy.weights * (self.count > 0)).completed(seen, self.mix)
        steps = self._pairs.mixed(np.append(weights, 1.0))
        if cost is not None:
            steps = steps.paying(steps.reward[:-1] - seen.by_state(policy.weights * cost))
        return Chain(steps, self.visits == 0, self.pool, self.gamma)

    def values(self, chain: Chain, accuracy: float, guess: np.ndarray | None = None) -> np.ndarray:
        if not self.seen.goes_on:
            return np.append(np.where(chain.holes, self.pool.reward, chain.reward), 0.0)
        self.latest = chain.values(accuracy * self.spread / self.horizon, guess)
        return self.latest

    @property
    def logged(self) -> tuple[Chain, np.ndarray]:
        """The chain of the logged behaviour, and its rough values."""
        if self._logged is None:  # before Python 3.12, a cached_property would make threads take turns
            chain = self.chain(PairPolicy.of(self.seen))
            guess = np.append(np.full(self.seen.size, self.pool.reward * self.horizon), 0.0)
            self._logged = chain, self.values(chain, self.rough, guess)
        return self._logged

    def look_ahead(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the mean and variance of r + γv(s′) among its rows."""
        seen, (q, variance) = self.seen, np.empty((2, len(self.count)))
        look_ahead(
            seen.indptr,
            seen.successor,
            self.probability,
            self._paid,
            self._moments,
            self.gamma,
            v,
            q,
            variance,
        )
        return q, variance

    def mixed(self, by_pair: np.ndarray) -> np.ndarray:
        """Each state's mean under the logged mix."""
        return self.seen.by_state(self.mix * by_pair)


class PolicyModel:
    """A policy as a model sees it. A `soft` occupancy leans to the logged behaviour where rows are few."""

    def __init__(
        self, model: Model, policy: PairPolicy, start: np.ndarray, fine: bool = False, soft: bool = False
    ) -> None:
        self.model, self.policy, self.start, self._soft = model, policy, start, soft
        self._chain, self.v = model.logged
        self._solved: tuple[np.ndarray, float] | None = None
        self.differs = bool(policy.weights.any())
        if self.differs:
            self._chain = model.chain(policy)
        if self.differs or fine:
            self.v = model.values(
                self._chain, FINE if fine else model.rough, model.latest if self.differs else self.v
            )
        self.holes = self._chain.holes
        self.q = model.look_ahead(self.v)[0]

    @property
    def _visits(self) -> tuple[np.ndarray, float]:
        model, chain = self.model, self._chain
        if not model.seen.goes_on:
            return self.start * ~self.holes, float(self.start @ self.holes)
        if self._solved is None:
            if self._soft and self.differs:
                chain = model.chain(PairPolicy(self.policy.weights * model.trust))
            self._solved = chain.occupancy(self.start, model.rough / 2)
        return self._solved

    @property
    def occupancy(self) -> np.ndarray:
        """Each state's discounted visits in an episode."""
        return self._visits[0]

    @property
    def pooled(self) -> float:
        """The same for the steps from states of which the model knows nothing."""
        return self._visits[1]

    @property
    def value(self) -> float:
        return float(self.start @ self.v[:-1])

    def doubt(self, outside: float) -> float:
        """How far off the value may be, if `outside` steps of an episode have consequences not in the log."""
        return outside and outside * float(np.ptp(self.q[self.model.count > 0]))


def to_mdp(log: Steps, seen: Outcomes) -> MDP:
    """States with no known step are not endings: one stands in for them all, with the average step."""
    seen.refuse_empty(log.name)
    size, used = seen.size, seen.weight > 0
    count, reward = (seen.sums[:, 0] * seen.weight)[used], (seen.sums[:, 1] / seen.sums[:, 0])[used]
    pair = (seen.state * seen.width + seen.action)[seen.pair[used]]
    successor = seen.successor[used].astype(np.intp)
    blank = np.append(seen.by_state(seen.support) == 0, False)
    start = np.bincount(log.state[log.first[:-1]], minlength=size) * ~blank[:-1]
    if blank[successor].any():
        stand_in = successor[blank[successor]].min()
        successor = np.where(blank[successor], stand_in, successor)
        blank[stand_in] = False
        pooled = np.bincount(successor, count)
        onward, action = np.flatnonzero(pooled), np.argmax(np.bincount(seen.action, seen.visits))
        pair = np.append(pair, np.full(len(onward), stand_in * seen.width + action))
        reward = np.append(reward, np.full(len(onward), np.average(reward, weights=count)))
        successor, count = np.append(successor, onward), np.append(count, pooled[onward])
    return from_counts(
        log.states,
        log.actions,
        pair=pair,
        successor=successor,
        count=count,
        reward=reward,
        terminal=blank[:-1],
        start=start / start.sum(),
        name=f"the model of {log.name}",
        gamma=log.gamma,
    )
