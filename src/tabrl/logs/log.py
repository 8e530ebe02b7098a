"""A record of past decisions, as arrays in order of episode and time."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.errors import LogError
from tabrl.logs.counts import Outcomes
from tabrl.logs.model import to_mdp
from tabrl.logs.steps import END, Steps
from tabrl.results import frames

if TYPE_CHECKING:
    import polars as pl

    from tabrl.problems.mdp.model import MDP


@dataclass(frozen=True, eq=False, repr=False)
class Log(Steps):
    """Past decisions, in order of episode and time. `read_log` and `record` make one.

    Attributes
    ----------
    states, actions : Labels
        Your own labels.
    state, action, reward : ndarray
        One entry for each step; the first two are indices into the labels.
    episodes, cut_off : int
        How many episodes there are, and how many of them stop without an ending.
    dropped : int
        How many rows were left out for missing values.

    Examples
    --------
    >>> log = tabrl.record("airline", episodes=10, seed=0)
    >>> log.episodes, log.cut_off
    (10, 0)
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Log, tuple(getattr(self, item.name) for item in fields(self))

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self)

    @property
    def bins(self) -> dict[str, list[float]]:
        """The edges of each binned column of the state."""
        parts = self.combinations.parts if self.raw else []
        return {part.name: part.edges for part in parts if part.edges is not None}

    def to_frame(self) -> pl.DataFrame:
        """A row for each step. The next state is missing where the episode ended or the log stops.

        Examples
        --------
        >>> tabrl.record("forest", steps=10, seed=0).to_frame().height
        10
        """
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
        """The maximum-likelihood model. Only the actions seen in a state are legal there.

        Examples
        --------
        >>> tabrl.record("forest", steps=1000, seed=0).to_mdp().states.size
        3
        """
        return to_mdp(self, self.outcomes)

    def __repr__(self) -> str:
        return (
            f"<Log of {self.name}: {len(self):,} steps in {self.episodes:,} episodes "
            f"({self.cut_off:,} cut off), {self.states.size:,} states, {self.actions.size:,} actions"
            + f", {self.dropped:,} rows dropped" * bool(self.dropped)
            + ">"
        )


def checked(log: Any) -> Log:
    if not isinstance(log, Log):
        raise LogError(f"This needs a Log, not {type(log).__name__}. Make one with read_log or record.")
    return log
