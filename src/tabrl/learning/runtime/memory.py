"""The arrays that a run changes, listed so that they can be saved, checked and made new."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabrl.errors import FileError

POOL_ROOM = 1 << 16
LINKS = -1  # as a bound: a position in the pool plus one


class Memory:
    """What a rule may know of its problem, and where it gets its arrays."""

    def __init__(self, states: int, width: int, gamma: float, time_limit: int | None, endless: bool) -> None:
        self.states, self.width, self.pairs, self.gamma = states, width, states * width, gamma
        self.time_limit = time_limit
        self.endless = endless  # whether the problem is known never to terminate
        self.initial: Any = 0.0
        self.arrays: dict[str, np.ndarray] = {}
        self._bounds: dict[str, int] = {}

    def array(
        self, name: str, shape: Any, dtype: Any = np.float64, *, at_most: int | None = None
    ) -> np.ndarray:
        """A zeroed array that is part of the run's state. If it holds indices, give `at_most`."""
        self.arrays[name] = np.zeros(shape, dtype)
        if at_most is not None:
            self._bounds[name] = at_most
        return self.arrays[name]

    def pool(self, dtype: np.dtype) -> dict[str, np.ndarray]:
        """The rule's fields `pool` and `used`: a list that may gain one entry a step, and its length."""
        return {
            "pool": np.empty(2 * POOL_ROOM, dtype),
            "used": self.array("used", 1, np.int64, at_most=LINKS),
        }

    def snapshot(self, rule: Any) -> dict[str, np.ndarray]:
        saved = {name: array.copy() for name, array in self.arrays.items()}
        if hasattr(rule, "pool"):
            saved["pool"] = np.zeros(rule.used[0], rule.pool.dtype)
            for field in rule.pool.dtype.names:  # by field, to leave out the padding's stray bytes
                saved["pool"][field] = rule.pool[field][: rule.used[0]]
        return saved

    def restore(self, rule: Any, saved: Mapping[str, np.ndarray]) -> Any:
        """Load a snapshot, which may come from a file, so that no index in it is out of bounds."""
        pool = saved.get("pool", np.empty(0))
        for name, array in self.arrays.items():
            _require(
                name in saved and (saved[name].shape, saved[name].dtype) == (array.shape, array.dtype), name
            )
            self._check(name, saved[name], len(pool))
            array[...] = saved[name]
        if not hasattr(rule, "pool"):
            return rule
        _require(pool.ndim == 1 and pool.dtype == rule.pool.dtype and len(pool) == rule.used[0], "pool")
        self._check("pool", pool, len(pool))
        return with_room(rule._replace(pool=pool.copy()))

    def _check(self, name: str, array: np.ndarray, used: int) -> None:
        if name in self._bounds:
            _require(_within(array, 0, used if self._bounds[name] == LINKS else self._bounds[name]), name)
        if name == "cursor":
            return
        highest = {"state": self.states - 1, "action": self.width - 1, "successor": self.states}
        for field in array.dtype.names or ():
            if field in highest:
                _require(_within(array[field], 0, highest[field]), name)
            elif field.startswith("next_"):  # links point back, so that no list is a circle
                _require(bool((array[field] <= np.arange(used)).all()), name)


def with_room(rule: Any) -> Any:
    """The rule, with a larger pool if it is nearly full."""
    if not hasattr(rule, "pool") or len(rule.pool) - rule.used[0] > POOL_ROOM:
        return rule
    pool = np.empty(2 * (len(rule.pool) + POOL_ROOM), rule.pool.dtype)
    pool[: rule.used[0]] = rule.pool[: rule.used[0]]
    return rule._replace(pool=pool)


def _within(array: np.ndarray, low: int, high: int) -> bool:
    return bool(((array >= low) & (array <= high)).all())


def _require(sound: bool, name: str) -> None:
    if not sound:
        raise FileError(f"The run cannot be continued: its saved {name!r} is damaged.")
