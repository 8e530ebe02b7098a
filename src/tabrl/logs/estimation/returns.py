"""What the log's own episodes earned, and the most and least that any could."""

from functools import cached_property

import numpy as np

from tabrl.kernels.logs.passes import episode_returns
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.estimation.folds import Folds
from tabrl.logs.estimation.intervals import Sum
from tabrl.logs.steps import Steps

_TIME_LIMIT = 10  # episodes that must end at the greatest length for it to count as a limit
_MOST_WORK = 50_000_000  # outcomes looked at, in search of a bound


def ahead(seen: Outcomes, v: np.ndarray) -> np.ndarray:
    """The value that follows each outcome. Where the log does not show it, that of its pair's other steps."""
    values: np.ndarray = v[seen.successor]
    if seen.unseen.any():
        going = seen.sums[:, 0] * (seen.successor < seen.size)
        count = seen.by_pair(going)
        typical = np.where(count > 0, share(seen.by_pair(going * values), count), v[seen.state])
        values[seen.unseen] = typical[seen.pair[seen.unseen]]
    return values


class Returns:
    def __init__(self, log: Steps, gamma: float) -> None:
        self.log, self.gamma = log, gamma
        self.paid = np.empty(log.episodes)
        episode_returns(log.first, log.reward, gamma, self.paid)
        self.whole = bool(log.finished.all())

    def mean(self, folds: Folds) -> Sum:
        """Of a log whose episodes all end. It allows for one more as surprising as any."""
        surprise = abs(np.array(self._range) - self.paid.mean()).max()
        return _mean(folds, self.paid).widened(0.0, 0.0, (surprise / len(self.paid)) ** 2)

    def completed(self, folds: Folds, seen: Outcomes, v: np.ndarray, modelled: Sum) -> Sum:
        """With the values `v` after each cut-off. That part is as unsure as the `modelled` mean."""
        left = self.gamma ** np.diff(self.log.first) * ~self.log.finished
        mean = _mean(folds, self.paid + left * ahead(seen, v)[seen.of_row[self.log.first[1:] - 1]])
        part = float(left.mean())
        terms = mean.terms + part * modelled.terms
        return Sum(mean.value, terms, modelled.variance, 1.0, part * modelled.below, part * modelled.above)

    def limit(self, seen: Outcomes, v: np.ndarray, wanted: float, sign: int) -> float:
        """`wanted`, or the highest return that a path of logged steps earns if that is less; with a `sign`
        of -1, the lowest if that is more. Such paths can join parts of different episodes, and from each
        state they earn as much as `v`, any policy's values in the log's model.
        """
        wanted, v = sign * wanted, sign * v
        if sign * self._range[sign > 0] >= wanted:
            return sign * wanted
        starts = self.log.state[self.log.first[:-1]]
        if self._lengths[1] == np.inf and v[starts].max() >= wanted:
            return sign * wanted
        best = np.full(len(seen.pair), -np.inf)
        np.maximum.at(best, seen.of_row, sign * self.log.reward)
        shortest, longest = self._lengths
        steps = longest if best.max() > 0 else shortest
        simple = best.max() * (steps if self.gamma == 1 else (1 - self.gamma**steps) / (1 - self.gamma))
        wanted = min(wanted, simple if best.max() else 0.0)
        return sign * min(wanted, self._longest_path(seen, best, v, np.unique(starts), wanted))

    @cached_property
    def _range(self) -> tuple[float, float]:
        """Of the finished episodes' returns."""
        finished = self.paid if self.whole else self.paid[self.log.finished]
        return finished.min(initial=np.inf), finished.max(initial=-np.inf)

    @cached_property
    def _lengths(self) -> tuple[float, float]:
        """The fewest and most steps of an episode. A policy can pass those seen, unless they look fixed."""
        lengths = np.diff(self.log.first)
        longest = lengths == lengths.max()
        if not self.whole or longest.sum() < _TIME_LIMIT:
            return (1 if self.log.finished.any() else np.inf), np.inf
        return (lengths[0] if longest.all() else 1), lengths.max()

    def _longest_path(
        self, seen: Outcomes, reward: np.ndarray, v: np.ndarray, starts: np.ndarray, enough: float
    ) -> float:
        """Value iteration from below, over outcomes, until it settles or has `enough`."""
        states = np.flatnonzero(np.diff(seen.state_indptr))
        begins = seen.indptr[seen.state_indptr[states]].astype(np.intp)
        blank = np.append(seen.by_state(seen.support) == 0, False)
        for _ in range(min(_MOST_WORK // len(reward), 2000)):
            v[blank] = v[:-1].max()  # anything that the log shows may follow
            new = np.maximum.reduceat(
                np.where(seen.unseen, -np.inf, reward + self.gamma * v[seen.successor]), begins
            )
            if (new <= v[states] + 1e-12 * abs(enough)).all():
                return float(v[starts].max())
            v[states] = np.maximum(new, v[states])
            if v[starts].max() >= enough:
                break
        return enough


def _mean(folds: Folds, returns: np.ndarray) -> Sum:
    by_unit = np.bincount(folds.episode_unit, returns, folds.size) / len(returns)
    return Sum(float(returns.mean()), folds.centred(by_unit))
