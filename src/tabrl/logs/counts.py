"""What a log shows, counted: its distinct pairs and outcomes. Unseen pairs take no room."""

import numpy as np

from tabrl.errors import LogError
from tabrl.kernels.logs.passes import tally
from tabrl.logs.steps import END, UNSEEN, Steps
from tabrl.problems.mdp.assembly import assemble
from tabrl.problems.mdp.model import MDP
from tabrl.tables.codes import factorize


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)


class Outcomes:
    """An outcome is a pair and a successor, which is S for an ending. Both are in order of state."""

    def __init__(self, log: Steps) -> None:
        self.size, self.width = log.states.size, log.actions.size
        self.reward = log.reward
        keys = log.state * np.int64(self.width)
        keys += log.action
        keys *= self.size + 2
        keys += log.successor
        keys -= UNSEEN
        keys, self.of_row = factorize(keys)
        pairs, successor = np.divmod(keys, self.size + 2)
        pairs, self.pair = factorize(pairs)
        self.state, self.action = np.divmod(pairs, self.width)  # by pair
        self.origin = self.state[self.pair]
        successor += UNSEEN
        self.successor = np.where(successor < 0, self.size, successor)
        self.sums = self.tally(np.array([0, len(log)]), np.zeros(1, np.int64))

        count = self.sums[:, 0]
        self.visits = self.by_pair(count)
        self.weight = self._weights(count, successor)
        self.support = self.by_pair(count * self.weight)  # the visits whose outcome is known
        usable = np.where(self.by_state(self.support)[self.state] > 0, self.support, self.visits)
        self.behaviour = share(usable, self.by_state(usable)[self.state])

    def _weights(self, count: np.ndarray, successor: np.ndarray) -> np.ndarray:
        """Leaving out the steps with no known successor must not make endings look likelier."""
        going = successor >= 0
        seen, ended = self.by_pair(count * going), self.by_pair(count * (successor == END))
        factor = np.where(seen > 0, share(self.visits - ended, seen), 1.0)
        weight = np.where(going, factor[self.pair], successor == END)
        return weight * share(seen + ended, self.by_pair(count * weight))[self.pair]

    def tally(self, first: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        """For each outcome, the count, total reward and total squared reward in these stretches of rows."""
        sums = np.zeros((len(self.pair), 3))
        tally(first, stretches, self.of_row, self.reward, sums)
        return sums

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


def to_mdp(log: Steps, seen: Outcomes) -> MDP:
    """States with no known step are not endings: one stands in for them all, with the average step."""
    seen.refuse_empty(log.name)
    size, width = seen.size, seen.width
    used = seen.weight > 0
    mass = (seen.sums[:, 0] * seen.weight)[used]
    pair = (seen.state * width + seen.action)[seen.pair[used]]
    successor, reward = seen.successor[used], (seen.sums[:, 1] / seen.sums[:, 0])[used]
    start = np.bincount(log.state[log.first[:-1]], minlength=size).astype(float)
    blank = np.append(seen.by_state(seen.support) == 0, False)
    start[blank[:-1]] = 0
    if blank[successor].any():
        stand_in = successor[blank[successor]].min()
        successor = np.where(blank[successor], stand_in, successor)
        blank[stand_in] = False
        pooled = np.bincount(successor, mass)
        onward = np.flatnonzero(pooled)
        action = np.argmax(np.bincount(seen.action, seen.visits))
        pair = np.append(pair, np.full(len(onward), stand_in * width + action))
        reward = np.append(reward, np.full(len(onward), np.average(reward, weights=mass)))
        successor, mass = np.append(successor, onward), np.append(mass, pooled[onward])
    order = np.argsort(pair, kind="stable")
    totals, sizes = np.bincount(pair, mass), np.bincount(pair, minlength=size * width)
    checked = assemble(
        log.states,
        log.actions,
        indptr=np.concatenate([[0], np.cumsum(sizes)]),
        landing=np.where(successor == size, pair // width, successor)[order],
        probability=(mass / totals[pair])[order],
        reward=reward[order],
        ends=(successor == size)[order],
        legal=sizes.reshape(size, width) > 0,
        terminal=blank[:-1],
        start=start / start.sum(),
        name=f"the model of {log.name}",
        gamma=log.gamma,
    )
    return MDP.of(checked)
