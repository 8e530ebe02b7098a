"""What `learn`, `predict`, `solve` and `fit` return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.errors import LabelError, SettingError
from tabrl.files import PathLike
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.labels import Labels
from tabrl.results import display, frames, io
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy

if TYPE_CHECKING:
    import polars as pl


@dataclass(eq=False, repr=False, kw_only=True)
class Result:
    """Values and a policy, with how they were obtained. Fields that a method does not fill are None."""

    method: str
    problem: str
    gamma: float
    states: Labels
    actions: Labels
    v: np.ndarray  # (S,); with a horizon, at t = 0
    q: np.ndarray | None = None  # (S, A); -inf where illegal, NaN where a log never showed the pair
    policy: Policy = None  # type: ignore[assignment]  # None only for values predicted from a log
    visits: np.ndarray | None = None  # (S, A) counts; (S,) where only state values were learned
    v_by_time: np.ndarray | None = None  # (T + 1, S), with a horizon
    error_bound: float | None = None
    seed: int | None = None
    steps: int | None = None
    episodes: int | None = None
    grid: Grid | None = None
    details: dict[str, Any] = field(default_factory=dict)  # further plain facts, shown and saved
    columns: dict[str, Any] = field(default_factory=dict)  # further (S,) arrays for `to_frame`
    action_columns: dict[str, np.ndarray] = field(default_factory=dict)  # likewise, of action indices or -1
    history: dict[str, np.ndarray] = field(default_factory=dict)  # the learning curve's columns
    checkpoint: dict[str, np.ndarray] = field(default_factory=dict)  # what continuing the run needs
    # Exact scores can cost more than the run did, so they are computed when first looked at.
    scoring: Callable[[], dict[str, Estimate]] = dict

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """Every estimate that the result holds, by name."""
        return self.scoring()

    @property
    def estimate(self) -> Estimate | None:
        """The value of `policy` from the start, at `gamma` and with no time limit."""
        return self.scores.get("estimate")

    @property
    def optimum(self) -> Estimate | None:
        """The best possible `estimate`, where there is a model."""
        return self.scores.get("optimum")

    @property
    def logged(self) -> Estimate | None:
        """The value of what was done in the log."""
        return self.scores.get("logged")

    @property
    def gain(self) -> Estimate | None:
        """`estimate` minus `logged`."""
        return self.scores.get("gain")

    @property
    def curve(self) -> pl.DataFrame:
        """The learning curve: a row for each stretch of the run."""
        return frames.frame(self.history)

    def value(self, state: Any, t: int = 0) -> float:
        """The value of `state`; with a horizon, `t` steps into the episode."""
        if self.v_by_time is not None and not 0 <= t < len(self.v_by_time):
            raise SettingError(f"t must be from 0 to {len(self.v_by_time) - 1}, not {t}.")
        return float((self.v if self.v_by_time is None else self.v_by_time[t])[self.states.index(state)])

    def q_value(self, state: Any, action: Any) -> float:
        """The value of taking `action` in `state`: -inf if it is illegal, NaN if a log never showed it."""
        return float(self._q_row(state)[self.actions.index(action, "action")])

    def best_actions(self, state: Any, tol: float | None = None) -> list[Any]:
        """Every action within `tol` of the best; by default, those that the error bound cannot tell apart."""
        row = self._q_row(state)
        if np.isnan(row).all():
            raise LabelError(f"No action was seen in state {state!r}.")
        tol = 2 * (self.error_bound or 0.0) if tol is None else tol
        return [self.actions[int(action)] for action in np.flatnonzero(row >= np.nanmax(row) - tol)]

    def _q_row(self, state: Any) -> np.ndarray:
        if self.q is None:
            raise SettingError(f"{self.method} gives the values of states only; use value(state).")
        return self.q[self.states.index(state)]

    def to_frame(self, by: str = "state") -> pl.DataFrame:
        """A row for each state; with `by="action"`, for each state and legal action; `by="time"` likewise."""
        return frames.of_result(self, by)

    def summary(self) -> dict[str, Any]:
        """The facts that the repr shows, as plain data."""
        return display.summary(self)

    def save(self, path: PathLike) -> None:
        """Write the result atomically; `tabrl.load` reads it."""
        io.save(self, path)

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self)
