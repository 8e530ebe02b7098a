"""A learner's declared state: every array that its run changes, to be saved, checked and grown."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tabrl.errors import FileError
from tabrl.kernels.learning.pool import Pool
from tabrl.kernels.learning.rules.counts import ENDING

POOL_ROOM = 1 << 16

# What an array or a field holds, where a kernel will index by it. Links are positions in the pool plus one.
Index = Literal["state", "successor", "action", "pair", "state count", "pair count", "link", "earlier link"]
Holds = Index | Mapping[str, Index] | None
Start = Callable[[np.ndarray, np.ndarray], None]  # fills new entries, given those rows' initial values


class _Declared(NamedTuple):
    per_state: int  # entries for each state
    more: int  # and beside those
    holds: Holds
    start: Start | None


class Memory:
    """What a rule may know of its problem, and where it gets its arrays.

    Arrays begin as zeros. Asking for a name again gives the same contents, so after `make_room` a rule is
    simply built anew. A table has at least a row for each state met, and may have more.

    Attributes
    ----------
    width : int
        Columns of the table: the number of actions, or 1 when learning state values.
    endless : bool or None
        Whether the problem never terminates, or None where that is not known.
    kept : dict
        Keeps alive what a rule refers to by address.
    """

    def __init__(
        self,
        rows: int,
        width: int,
        gamma: float,
        time_limit: int | None,
        endless: bool | None,
        initial: Callable[[int, int], np.ndarray],
    ) -> None:
        self.rows, self.width, self.gamma = rows, width, gamma
        self.time_limit, self.endless = time_limit, endless
        self.arrays: dict[str, np.ndarray] = {}
        self.kept: dict[str, object] = {}
        self._initial = initial  # the (rows, width) initial values from one row up to another
        self._declared: dict[str, _Declared] = {}
        self._pool: Pool | None = None
        self._pool_holds: Holds = None

    def fixed(
        self, name: str, size: int, dtype: DTypeLike = np.float64, *, holds: Holds = None
    ) -> np.ndarray:
        return self._declare(name, dtype, _Declared(0, size, holds, None))

    def copy_of(self, name: str, array: np.ndarray) -> np.ndarray:
        if name not in self.arrays:
            self._declared[name], self.arrays[name] = _Declared(0, len(array), None, None), array.copy()
        return self.arrays[name]

    def per_state(
        self,
        name: str,
        dtype: DTypeLike = np.float64,
        *,
        more: int = 0,
        holds: Holds = None,
        start: Start | None = None,
    ) -> np.ndarray:
        """An entry for each state, and `more`."""
        return self._declare(name, dtype, _Declared(1, more, holds, start))

    def per_pair(
        self, name: str, dtype: DTypeLike = np.float64, *, holds: Holds = None, start: Start | None = None
    ) -> np.ndarray:
        """An entry for each state and action, at `pair_index`. A dtype with a shape gives it further axes."""
        return self._declare(name, dtype, _Declared(self.width, 0, holds, start))

    def pool(self, dtype: np.dtype, *, holds: Holds = None) -> Pool:
        """The rule's one list, which may gain an entry a step. Its records must have no padding."""
        if self._pool is None:
            self._pool = Pool(np.empty(2 * POOL_ROOM, dtype), self.fixed("used", 1, np.int64, holds="link"))
            self._pool_holds = holds
        return self._pool

    def _declare(self, name: str, dtype: DTypeLike, declared: _Declared) -> np.ndarray:
        if name not in self.arrays:
            self._declared[name], self.arrays[name] = declared, np.zeros(declared.more, dtype)
            self._extend(name, 0)
        return self.arrays[name]

    def _extend(self, name: str, old_rows: int) -> None:
        old, (per_state, more, _, start) = self.arrays[name], self._declared[name]
        if per_state:
            self.arrays[name] = new = np.zeros((self.rows * per_state + more, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            if start:
                start(new[len(old) :], self._initial(old_rows, self.rows))

    def make_room(self, rows: int) -> bool:
        """Grow to `rows` rows, and the pool if it is nearly full. Says whether any array was replaced."""
        old_rows, self.rows, pool = self.rows, max(rows, self.rows), self._pool
        for name in self.arrays if rows > old_rows else ():
            self._extend(name, old_rows)
        if pool is not None and self.room < POOL_ROOM:
            self._refill(pool.entries[: pool.used[0]])
        return rows > old_rows or self._pool is not pool

    @property
    def room(self) -> int:
        """The steps that may be taken before `make_room` is due."""
        return 2**62 if self._pool is None else len(self._pool.entries) - int(self._pool.used[0]) - 1

    def _refill(self, entries: np.ndarray) -> None:
        assert self._pool is not None
        self._pool = Pool(np.empty(2 * (len(entries) + POOL_ROOM), entries.dtype), self._pool.used)
        self._pool.entries[: len(entries)] = entries

    def _part(self, name: str, states: int) -> np.ndarray:
        declared = self._declared[name]
        return self.arrays[name][: states * declared.per_state + declared.more]

    def snapshot(self, states: int) -> dict[str, np.ndarray]:
        """The arrays as far as they concern the first `states` states. They are views, not copies."""
        saved = {name: self._part(name, states) for name in self.arrays}
        if self._pool is not None:
            entries = self._pool.entries[: self._pool.used[0]]
            saved["pool"] = entries.copy() if len(entries) < POOL_ROOM else entries  # not to keep spare room
        return saved

    def restore(self, saved: Mapping[str, np.ndarray], states: int) -> None:
        """Load a snapshot, which may come from a file, so that no index in it is out of bounds."""
        pool = saved.get("pool", np.empty(0))
        for name, declared in self._declared.items():
            part = self._part(name, states)
            require(
                name in saved and (saved[name].shape, saved[name].dtype) == (part.shape, part.dtype), name
            )
            require(self._is_in_bounds(saved[name], declared.holds, states, len(pool)), name)
            part[...] = saved[name]
        if self._pool is not None:
            require((pool.shape, pool.dtype) == ((self._pool.used[0],), self._pool.entries.dtype), "pool")
            require(self._is_in_bounds(pool, self._pool_holds, states, len(pool)), "pool")
            self._refill(pool)

    def _is_in_bounds(self, array: np.ndarray, holds: Holds, states: int, links: int) -> bool:
        if holds is None:
            return True
        if isinstance(holds, Mapping):
            return all(self._is_in_bounds(array[field], holds[field], states, links) for field in holds)
        highest: dict[Index, int] = {
            "state": states - 1,
            "successor": states - 1,
            "action": self.width - 1,
            "pair": states * self.width - 1,
            "state count": states,
            "pair count": states * self.width,
            "link": links,
        }
        # A link that points back cannot close a list into a circle.
        within = (array >= 0) & (array <= (np.arange(links) if holds == "earlier link" else highest[holds]))
        return bool((within | (array == ENDING) if holds == "successor" else within).all())


def require(sound: bool, name: str) -> None:
    if not sound:
        raise FileError(f"The run cannot be continued: its saved {name!r} is damaged.")
