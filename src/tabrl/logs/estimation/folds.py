"""Splitting a log so that each part can be judged by a model that never saw it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tabrl.logs.log import Log
from tabrl.logs.model import Model

FOLDS = 4
MIN_STRETCHES = 20
_BLOCKS, _MIN_BLOCK = 100, 10


class Fold(NamedTuple):
    held: np.ndarray  # stretches
    model: Model  # of the others
    start: np.ndarray  # (S,) the others' part of the start probabilities
    counts: np.ndarray  # of each outcome among the held rows
    portion: float  # of the rows, that are held


class Folds:
    """Stretches of rows that are taken as independent: episodes, or blocks of those that are too long."""

    def __init__(self, log: Log, seed: int) -> None:
        self.log = log
        lengths = np.diff(log.first)
        block = max(len(log) // _BLOCKS, _MIN_BLOCK)
        self.long = lengths > max(len(log) / MIN_STRETCHES, block)  # by episode
        cuts = [np.arange(log.first[e] + block, log.first[e + 1], block) for e in np.flatnonzero(self.long)]
        self.first = np.sort(np.concatenate([log.first, *cuts])) if cuts else log.first
        self.size = len(self.first) - 1
        self.opener = np.searchsorted(self.first, log.first[:-1]) if cuts else np.arange(self.size)
        self.start_state = log.state[log.first[:-1]]
        self.start = self._starts(slice(None))
        self.fold = np.random.default_rng(seed).permutation((np.arange(self.size) % FOLDS).astype(np.int8))

    def split(self, gamma: float) -> Iterator[Fold]:
        """One at a time, since each model is as large as the whole log's."""
        seen = self.log.outcomes
        for number in range(FOLDS):
            held = np.flatnonzero(self.fold == number)
            sums = seen.tally(self.first, held)
            portion = sums[:, 0].sum() / len(self.log)
            start = self._starts(~self.long & (self.fold[self.opener] != number))
            start += (1 - portion) * self._starts(self.long)
            yield Fold(held, Model(seen, seen.sums - sums, gamma), start, sums[:, 0], portion)

    def others(self, fold: Fold) -> np.ndarray:
        """Whether each row is outside the fold."""
        return (self.fold != self.fold[fold.held[0]]).repeat(np.diff(self.first))

    def _starts(self, episodes: np.ndarray | slice) -> np.ndarray:
        return np.bincount(self.start_state[episodes], minlength=self.log.states.size) / self.log.episodes
