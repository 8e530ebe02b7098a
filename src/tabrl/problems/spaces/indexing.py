"""From an observation to its state's index, on every step of a run."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.spaces.discovered import Discovered
from tabrl.problems.spaces.intervals import Binned
from tabrl.problems.spaces.keys import MISFITS, Observed, Plain
from tabrl.problems.spaces.labels import Labels, Product

MAX_KEY_BYTES = 2_000_000_000  # of the states that are kept as Python objects
TRIAL = 1000  # steps after which floats that have hardly ever repeated are refused
_KEY_OVERHEAD = 100  # bytes, for a key's entries in the list and the dict


class Capacity:
    """The rows that tables need for `states`, which may grow by two in a step: one at a reset, one after."""

    def __init__(self, states: Labels, actions: int, spare: int = 1 << 11) -> None:
        self._states, self._actions, self.rows = states, actions, states.size
        self._spare = max(8, min(spare, (1 << 20) // actions))  # so that chunks are not too short
        self.make_room()

    def make_room(self) -> int:
        """Raise `rows` if it is due, and say how many steps are sure to fit."""
        if not self._states.grows:
            return checks.MAX_COUNT
        size, limit = self._states.size, checks.MAX_PAIRS // self._actions
        if self.rows - size < max(self._spare, size // 16):
            self.rows = min(max(size * 3 // 2, size + 2 * self._spare), limit)
        if self.rows - size < 2:
            raise ProblemError(
                f"The run has met {size:,} states, and with {self._actions:,} actions a table can hold no "
                f"more: the limit is {checks.MAX_PAIRS:,} pairs. Merge states with `observe`."
            )
        return (self.rows - size) // 2


def indexer(states: Labels, source: str) -> tuple[Labels, Callable[[Any], int]]:
    """The labels for one run, and a function that gives an observation's index among them.

    The function adds new states where they grow. It blames `source` for an observation that is no state.
    """
    if isinstance(states, Discovered):
        own = states.copy()
        return own, _discoverer(own, source)

    def located(observation: Any) -> int:
        index = states.find(observation)
        if index < 0:
            raise outside(source, observation, states)
        return index

    if isinstance(states, Binned):
        return states, states.finder(located)
    key_of = key_function(states)
    indices: dict[Any, int] = {}

    def remembered(observation: Any) -> int:
        try:
            key = observation if key_of is None else key_of(observation)
            index = indices.get(key)
        except (*MISFITS, AttributeError):  # such as a list in place of a tuple
            return located(observation)
        if index is None:
            index = indices[key] = located(observation)
        return index

    return states, remembered


def key_function(labels: Labels) -> Callable[[Any], Any] | None:
    """What makes an observation hashable, or None if it already is."""
    if not isinstance(labels, Product):
        return None
    if isinstance(labels, Binned):
        return labels.finder(labels.find)
    if labels.array is not None:
        return np.ndarray.tobytes
    inner = [key_function(part) for part in labels.parts]
    if not any(inner):
        return None if labels.keys is None else itemgetter(*labels.keys)
    parts = list(zip(labels.keys or range(len(inner)), inner, strict=True))
    return lambda observation: tuple(
        [observation[k] if key is None else key(observation[k]) for k, key in parts]
    )


def _discoverer(states: Discovered, source: str) -> Callable[[Any], int]:
    indices, key_of, function = states.indices, states.by.of, states.function
    source = "observe" if function else source
    unchecked = isinstance(states.by, Observed | Plain)
    asked = added = weight = 0

    def index_of(observation: Any) -> int:
        nonlocal asked
        asked += 1
        seen = observation if function is None else function(observation)
        try:
            key = seen if function else key_of(seen)
            index = indices.get(key)
        except MISFITS:
            raise misfit(source, seen, _UNHASHABLE if function else _MISSHAPEN) from None
        return add(key, observation) if index is None else index

    def add(key: Hashable, observation: Any) -> int:
        nonlocal added, weight
        leaves = list(_leaves(key))
        if key is None and function:
            raise ProblemError("observe returned None. It must return the state.")
        if _has_nan(leaves):
            raise misfit(source, key, "")
        added, weight = added + 1, weight + sum(map(sys.getsizeof, leaves)) + _KEY_OVERHEAD
        if asked >= TRIAL and added >= 0.98 * asked and _rests_on_floats(leaves, observation, unchecked):
            raise ProblemError(
                f"{added:,} of the first {asked:,} steps were new states, so nothing can be learned: "
                f"{source} gives floats, as in {key!r:.60}. Use observe=Bins(...), or whole numbers."
            )
        if weight > MAX_KEY_BYTES:
            raise ProblemError(
                f"The {states.size:,} states met take more memory than the limit of {MAX_KEY_BYTES:,} "
                "bytes. Make them fewer or smaller with `observe`."
            )
        return states.add(key)

    return index_of


_MISSHAPEN = (
    "which does not fit its space. Fractions where whole numbers were expected need observe=Bins(...)"
)
_UNHASHABLE = "which is not hashable. Return a number, text or a tuple, such as tuple(array.flat)"


def outside(source: str, observation: Any, states: Labels) -> ProblemError:
    why = "which does not fit the states:" if states.open_ended else "which is outside the states"
    return misfit(source, observation, f"{why} {states}")


def misfit(source: str, observation: Any, why: str) -> ProblemError:
    if _has_nan(list(_leaves(observation))):
        why = "which holds NaN"
    return ProblemError(f"{source} gave the state {' '.join(repr(observation).split()):.200}, {why}.")


def _leaves(nest: Any) -> Iterator[Any]:
    if isinstance(nest, np.ndarray):
        yield from nest.ravel().tolist()
    elif isinstance(nest, tuple | list | frozenset | Mapping):
        for part in nest.values() if isinstance(nest, Mapping) else nest:
            yield from (part,) if type(part) in (int, str, bytes) else _leaves(part)
    else:
        yield nest


def _has_nan(leaves: list[Any]) -> bool:
    return any(isinstance(leaf, float | np.floating) and leaf != leaf for leaf in leaves)


def _rests_on_floats(leaves: list[Any], observation: Any, unchecked: bool) -> bool:
    """Bytes or text that a function made of an observation may hide the floats in that."""
    if unchecked and any(isinstance(leaf, bytes | str) for leaf in leaves):
        leaves = [*leaves, *_leaves(observation)]
    return any(isinstance(leaf, float | np.floating) and leaf % 1 != 0 for leaf in leaves)
