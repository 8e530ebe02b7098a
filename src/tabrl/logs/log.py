"""A record of past decisions, as arrays in order of episode and time."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from tabrl.errors import LogError
from tabrl.logs.counts import Outcomes, to_mdp
from tabrl.logs.steps import END, Steps
from tabrl.results import frames

if TYPE_CHECKING:
    import polars as pl

    from tabrl.problems.mdp.model import MDP


@dataclass(frozen=True, eq=False, repr=False)
class Log(Steps):
    """Steps from `read_log` or `record`."""

    # The gamma and estimate of each policy that `fit` chose here, which the same rows must not judge afresh.
    fitted: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Log, tuple(getattr(self, item.name) for item in fields(self) if item.init)

    @cached_property
    def outcomes(self) -> Outcomes:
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
        return to_mdp(self, self.outcomes)

    def __repr__(self) -> str:
        return (
            f"<Log of {self.name}: {len(self):,} steps in {self.episodes:,} episodes "
            f"({self.cut_off:,} cut off), {self.states.size:,} states, {self.actions.size:,} actions>"
        )


def checked(log: Any) -> Log:
    if not isinstance(log, Log):
        raise LogError(f"This needs a Log, not {type(log).__name__}. Make one with read_log or record.")
    return log
