"""How a model is stored: its legal pairs alone, each with its sparse outcomes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.labels import Labels


@dataclass(frozen=True, eq=False, repr=False)
class ModelArrays:
    """The read-only arrays of a model with S states, A actions and L legal state-action pairs.

    They nest as two CSR matrices do. State s owns the pairs from `state_indptr[s]` up to
    `state_indptr[s + 1]`, in order of action, and pair i the outcomes from `indptr[i]` up to `indptr[i + 1]`.
    Ending belongs to the outcome: its successor is then S, a sink of value 0, and `landing` keeps where it
    really went. Every legal action of a terminal state ends at once and pays 0.
    """

    states: Labels
    actions: Labels
    state_indptr: np.ndarray  # (S + 1,) uint32; each state has at least one pair
    pair_action: np.ndarray  # (L,) int32
    pair_reward: np.ndarray  # (L,) expected reward
    pair_allowed: np.ndarray | None  # (L,) bool: what learners and planners may choose; None if all
    indptr: np.ndarray  # (L + 1,) uint32
    successor: np.ndarray  # uint32, at most S
    probability: np.ndarray  # positive; each pair's sum to 1
    outcome_reward: np.ndarray | None  # None if the reward depends on the pair alone
    landing: np.ndarray | None  # uint32; None if nothing ends
    terminal: np.ndarray  # (S,) bool
    start: np.ndarray  # (S,) probabilities
    name: str = "MDP"
    gamma: float | None = None  # the problem's own discount
    time_limit: int | None = None
    grid: Grid | None = None
    # Builds it again from the functions that it came from, with or without merging repeated outcomes.
    rebuild: "Callable[[bool], ModelArrays] | None" = None
    derived: dict[Any, Any] = field(default_factory=dict, init=False)  # what methods compute once per model

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        if self.gamma is not None:
            object.__setattr__(self, "gamma", checks.discount(self.gamma))
        if self.time_limit is not None:
            object.__setattr__(self, "time_limit", checks.count("time_limit", self.time_limit))

    def __repr__(self) -> str:
        return (
            f"<{self.name}: {self.states.size:,} states, {self.actions.size:,} actions, "
            f"{len(self.successor):,} outcomes>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "derived": {}, "rebuild": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def pair_state(self) -> np.ndarray:
        """(L,) the state of each pair."""
        return np.arange(self.states.size, dtype=np.int32).repeat(np.diff(self.state_indptr))

    def pair_of(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The pair of each state and action index, or -1 where the action is negative or illegal."""
        low, end = self.state_indptr[state].astype(np.int64), self.state_indptr[state + 1]
        if len(self.pair_action) == self.states.size * self.actions.size:
            return np.where(action >= 0, low + action, -1)
        high = end.astype(np.int64) - 1
        while (low < high).any():  # a binary search in every state at once
            middle = (low + high) // 2
            beyond = (self.pair_action[middle] < action) & (low < high)
            low, high = np.where(beyond, middle + 1, low), np.where(beyond, high, middle)
        return np.where(self.pair_action[low] == action, low, -1)

    def dense(self, by_pair: np.ndarray, fill: float) -> np.ndarray:
        """(S, A): an entry for each pair, and `fill` where the action is illegal."""
        return spread(by_pair, self.state_indptr, self.pair_action, self.actions.size, fill)

    @property
    def legal(self) -> np.ndarray:
        """(S, A) bool: the actions that each state accepts."""
        return self._view("legal", lambda: self.dense(np.ones(len(self.pair_action), bool), False))

    @property
    def allowed(self) -> np.ndarray:
        """(S, A) bool: the legal actions that learners and planners choose from."""
        allowed = self.pair_allowed
        return self.legal if allowed is None else self._view("allowed", lambda: self.dense(allowed, False))

    @property
    def reward(self) -> np.ndarray:
        """(S, A) expected rewards, with 0 where an action is illegal."""
        return self._view("reward", lambda: self.dense(self.pair_reward, 0.0))

    @property
    def dense_indptr(self) -> np.ndarray:
        """(S*A + 1,) uint32: `indptr` for the rows `s*A + a`, where an illegal action has no outcome."""
        return self._view("dense_indptr", lambda: self.indptr[np.append(0, self.legal.cumsum())])

    def _view(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """A dense table, which is made only if it is asked for."""
        if name not in self.derived:
            self.derived[name] = compute()
            self.derived[name].flags.writeable = False
        view: np.ndarray = self.derived[name]
        return view


def spread(
    by_pair: np.ndarray, state_indptr: np.ndarray, pair_action: np.ndarray, actions: int, fill: float
) -> np.ndarray:
    """(S, A): an entry for each pair, and `fill` elsewhere. It is a view if every action is legal."""
    states = len(state_indptr) - 1
    if len(by_pair) == states * actions:
        return by_pair.reshape(states, actions)
    checks.table_size(states, actions)
    table = np.full((states, actions), fill, by_pair.dtype)
    table[np.arange(states, dtype=np.int32).repeat(np.diff(state_indptr)), pair_action] = by_pair
    return table
