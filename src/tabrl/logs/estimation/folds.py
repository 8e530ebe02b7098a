"""Splitting a log so that each part can be judged by a model that never saw it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabrl.logs.model import Model
from tabrl.logs.steps import Steps
from tabrl.planning.bellman import frozen

FOLDS = 4
MIN_STRETCHES, MIN_CLUSTERS = 20, 5
_BLOCKS, _MIN_BLOCK = 100, 10
_STREAM = (
    7919  # so that a simulated log that was drawn with the same seed has nothing in common with its folds
)
_MOST_UNITS = 4096  # more are dealt into this many, which leaves the variance as it is


class Part(NamedTuple):
    """What is known without fold `number`. Number `FOLDS` leaves nothing out."""

    number: int
    model: Model
    past: Model
    start: np.ndarray  # (S,) this part's share of the start probabilities
    folds: "Folds"

    def used(self) -> np.ndarray:
        """Whether each row belongs to the part."""
        return np.repeat(self.folds.fold != self.number, np.diff(self.folds.first))


def long_episodes(log: Steps) -> np.ndarray:
    """Those that hold too much of the log to be one unit."""
    longest = max(len(log) / MIN_STRETCHES, _MIN_BLOCK)
    return (
        np.flatnonzero(np.diff(log.first) > longest) if len(log) - log.episodes >= longest else np.arange(0)
    )


class Folds:
    """Stretches of rows, and the units that they belong to, which are taken as independent.

    A unit is a cluster, if each episode has one. Otherwise it is an episode, or a block of a long one.
    """

    def __init__(self, log: Steps, seed: int, cluster: np.ndarray | None = None) -> None:
        self.episodes, self.first = log.episodes, log.first
        self.long = long_episodes(log) if cluster is None else np.arange(0)
        self.opener: np.ndarray | slice = slice(None)  # the first stretch of each episode
        if len(self.long):
            block = max(len(log) // _BLOCKS, _MIN_BLOCK)
            cuts = [np.arange(log.first[e] + block, log.first[e + 1], block) for e in self.long]
            self.first = frozen(np.sort(np.concatenate([log.first, *cuts])), np.int64)
            self.opener = np.searchsorted(self.first, log.first[:-1])
        count = len(self.first) - 1 if cluster is None else int(cluster.max()) + 1
        self.enough = count >= (MIN_STRETCHES if cluster is None else MIN_CLUSTERS)
        self.clustered, self.size, rng = (
            cluster is not None,
            min(count, _MOST_UNITS),
            np.random.default_rng([seed, _STREAM]),
        )
        if count > 25 * _MOST_UNITS:
            self.unit = rng.integers(_MOST_UNITS, size=count, dtype=np.uint16)
        else:
            self.unit = (rng.permutation(count) % _MOST_UNITS).astype(np.uint16)
        self.unit = self.unit if cluster is None else self.unit[cluster]
        self.fold = self.unit % FOLDS
        self.episode_unit = self.unit[self.opener].astype(np.intp)

    @cached_property
    def opening(self) -> np.ndarray:
        """The weight of each stretch's first state as a start."""
        opening = np.zeros(len(self.unit))
        opening[self.opener] = 1 / self.episodes
        return opening

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.bincount(self.episode_unit, minlength=self.size) / self.episodes

    def centred(self, by_unit: np.ndarray) -> np.ndarray:
        """The terms of a mean over episodes, from each unit's part of it."""
        terms: np.ndarray = by_unit - by_unit.sum() * self._shares
        return terms
