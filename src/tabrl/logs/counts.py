"""What a log shows, counted: its distinct pairs and outcomes. Unseen pairs take no room."""

import numpy as np

from tabrl.errors import LogError
from tabrl.kernels.logs.passes import tally
from tabrl.logs.steps import END, UNSEEN, Steps
from tabrl.planning.bellman import frozen
from tabrl.tables.codes import factorize

UNWEIGHTED = np.empty(0)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where there is no whole."""
    shares: np.ndarray = np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
    return shares


def indptr(owner: np.ndarray, size: int) -> np.ndarray:
    """Where each of `size` owners' items begin, if they are in order of `owner`."""
    begins = np.zeros(size + 1, np.uint32)
    np.cumsum(np.bincount(owner, minlength=size), out=begins[1:])
    return begins


class Outcomes:
    """An outcome is a pair and a successor, which is S for an ending. Both are in order of state."""

    def __init__(self, log: Steps) -> None:
        self.size, self.width = log.states.size, log.actions.size
        self.reward = log.reward
        keys = log.state * np.int32(self.width)
        keys += log.action
        pairs, self.pair_of_row = factorize(keys)
        self.state, self.action = np.divmod(pairs.astype(np.intp), self.width)  # by pair
        self.goes_on = bool(log.successor.max() >= 0)
        kinds = (self.size if self.goes_on else 0) - UNSEEN
        keys = self.pair_of_row * (np.int32 if len(pairs) * kinds < 2**31 else np.int64)(kinds)
        keys += log.successor
        keys -= UNSEEN
        keys, self.of_row = factorize(keys)
        self.pair, successor = np.divmod(keys.astype(np.intp), kinds)
        successor += UNSEEN
        self.successor = np.where(successor < 0, self.size, successor).astype(np.uint32)
        self.state_indptr, self.indptr = indptr(self.state, self.size), indptr(self.pair, len(pairs))
        self.sums = self.tally_all()

        count = self.sums[:, 0]
        self.visits = self.by_pair(count)
        self.unseen = successor == UNSEEN
        self.weight = self._weights(count, successor) if self.unseen.any() else np.ones(len(count))
        self.support = self.visits - self.by_pair(count * self.unseen)  # the visits whose outcome is known
        usable = np.where(self.by_state(self.support)[self.state] > 0, self.support, self.visits)
        self.behaviour = share(usable, self.by_state(usable)[self.state])

    def _weights(self, count: np.ndarray, successor: np.ndarray) -> np.ndarray:
        """Leaving out the steps with no known successor must not make endings look likelier."""
        ending = successor == END
        ended = np.bincount(self.pair[ending], count[ending], len(self.state))
        lost = np.bincount(self.pair[self.unseen], count[self.unseen], len(self.state))
        going, known = self.visits - ended - lost, 1 - lost / self.visits
        weight: np.ndarray = (known * share(going + lost, going))[self.pair]
        weight[ending] = np.where(going > 0, known, 1.0)[self.pair[ending]]
        weight[self.unseen] = 0
        return weight

    def tally(self, first: np.ndarray, wanted: np.ndarray, weight: np.ndarray = UNWEIGHTED) -> np.ndarray:
        """For each outcome, the count, total reward and total squared reward in some stretches of rows."""
        sums = np.zeros((len(self.pair), 3))
        tally(first, wanted, self.of_row, self.reward, weight, sums)
        return sums

    def tally_all(self, weight: np.ndarray = UNWEIGHTED) -> np.ndarray:
        return self.tally(frozen(np.array([0, len(self.reward)]), np.int64), np.ones(1, bool), weight)

    def powers(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's total and total square of a number by row."""
        sums, everything = np.zeros((len(self.state), 3)), frozen(np.array([0, len(values)]), np.int64)
        tally(everything, np.ones(1, bool), self.pair_of_row, frozen(values, np.float64), UNWEIGHTED, sums)
        return sums[:, 1], sums[:, 2]

    def by_pair(self, by_outcome: np.ndarray) -> np.ndarray:
        return np.bincount(self.pair, by_outcome, len(self.state))

    def by_state(self, by_pair: np.ndarray) -> np.ndarray:
        return np.bincount(self.state, by_pair, self.size)

    def best(self, by_pair: np.ndarray) -> np.ndarray:
        """Each state's first pair with the highest number, or -1 if it has none above -inf."""
        highest = np.full(self.size, -np.inf)
        np.maximum.at(highest, self.state, by_pair)
        winners = np.flatnonzero((by_pair == highest[self.state]) & (by_pair > -np.inf))
        winners = winners[np.diff(self.state[winners], prepend=-1) > 0]
        best = np.full(self.size, -1)
        best[self.state[winners]] = winners
        return best

    def table(self, by_pair: np.ndarray, fill: float = 0) -> np.ndarray:
        """(S, A), with `fill` for the pairs that never occurred."""
        shape = (self.size, self.width)
        table = np.full(shape, fill, by_pair.dtype) if fill else np.zeros(shape, by_pair.dtype)
        table[self.state, self.action] = by_pair
        return table

    def refuse_empty(self, name: str) -> None:
        if not self.support.any():
            raise LogError(
                f"{name} never shows what followed a step: every episode is one row and is cut off. "
                "Name the next_state column, or give ends as 'terminal'."
            )
