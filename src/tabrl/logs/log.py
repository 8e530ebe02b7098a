"""A record of past decisions, as arrays in order of episode and time."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from tabrl import checks
from tabrl.errors import LogError
from tabrl.problems.spaces.labels import Labels
from tabrl.results import frames

if TYPE_CHECKING:
    import polars as pl

    from tabrl.logs.counts import Outcomes
    from tabrl.problems.mdp.model import MDP

END = -1  # the successor of a step that ended its episode
UNSEEN = -2  # the successor of a cut-off episode's last step, if the log does not show it


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Steps from `read_log` or `record`. Episode e is the rows from `first[e]` up to `first[e + 1]`."""

    name: str
    states: Labels
    actions: Labels
    state: np.ndarray  # int32 indices, as are the next two
    action: np.ndarray
    successor: np.ndarray  # or END or UNSEEN
    reward: np.ndarray
    first: np.ndarray
    propensity: np.ndarray | None = None  # the probability with which each action was taken
    gamma: float | None = None  # the own discount of the problem that was recorded
    # The gamma and estimate of each policy that `fit` chose here, which the same rows must not judge afresh.
    fitted: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary, init=False)

    def __post_init__(self) -> None:
        checks.table_size(self.states.size, self.actions.size)
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Log, tuple(getattr(self, item.name) for item in fields(self) if item.init)

    def __len__(self) -> int:
        return len(self.state)

    @property
    def episodes(self) -> int:
        return len(self.first) - 1

    @cached_property
    def finished(self) -> np.ndarray:
        """For each episode, whether it truly ended rather than being cut off."""
        return self.successor[self.first[1:] - 1] == END

    @property
    def cut_off(self) -> int:
        return self.episodes - int(self.finished.sum())

    @cached_property
    def outcomes(self) -> Outcomes:
        from tabrl.logs.counts import Outcomes

        return Outcomes(self)

    def to_frame(self) -> pl.DataFrame:
        """A row for each step. The next state is missing where the episode ended or the log stops."""
        lengths = np.diff(self.first)
        numbers = {
            "episode": np.repeat(np.arange(self.episodes), lengths),
            "step": np.arange(len(self)) - np.repeat(self.first[:-1], lengths),
            "reward": self.reward,
            "done": self.successor == END,
        }
        if self.propensity is not None:
            numbers["propensity"] = self.propensity
        return frames.beside(
            frames.labelled(self.states, "state", self.state),
            frames.labelled(self.actions, "action", self.action),
            frames.labelled(self.states, "state", np.maximum(self.successor, END)).rename("next_{}".format),
            frames.frame(numbers),
        )

    def to_mdp(self) -> MDP:
        """The maximum-likelihood model. Only the actions seen in a state are legal there."""
        from tabrl.logs.counts import to_mdp

        return to_mdp(self)

    def __repr__(self) -> str:
        return (
            f"<Log of {self.name}: {len(self):,} steps in {self.episodes:,} episodes "
            f"({self.cut_off:,} cut off), {self.states.size:,} states, {self.actions.size:,} actions>"
        )


def checked(log: Any) -> Log:
    if not isinstance(log, Log):
        raise LogError(f"This needs a Log, not {type(log).__name__}. Make one with read_log or record.")
    return log
