"""What `solve` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.results import frames
from tabrl.results.result import Result

if TYPE_CHECKING:
    import polars as pl


@dataclass(eq=False, repr=False, kw_only=True)
class Solution(Result):
    """A `Result` that was computed from a model.

    Attributes
    ----------
    error_bound : float
        A proven bound on the error of every value.
    v_by_time : ndarray of shape (T + 1, S), or None
        With a horizon, the values at each time.

    Examples
    --------
    >>> tabrl.solve("forest", tol=1e-9).error_bound <= 1e-9
    True
    """

    error_bound: float
    v_by_time: np.ndarray | None = None

    def value(self, state: Any, t: int = 0) -> float:
        """The value of `state`; with a horizon, `t` steps into the episode."""
        if self.v_by_time is None:
            return super().value(state)
        if not 0 <= t < len(self.v_by_time):
            raise SettingError(f"t must be from 0 to {len(self.v_by_time) - 1}, not {t}.")
        return float(self.v_by_time[t, self.states.index(state)])

    def _by_time(self) -> pl.DataFrame:
        if self.v_by_time is None:
            return super()._by_time()
        times, states = np.indices(self.policy.choices.shape).reshape(2, -1)
        return frames.beside(
            frames.labelled(self.states, "state", states),
            frames.labelled(self.actions, "action", self.policy.choices.ravel()),
            frames.frame({"t": times, "value": self.v_by_time[:-1].ravel()}),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class SampledSolution(Solution):
    """The solution of approximate dynamic programming, with the trajectories that it followed."""

    visits: np.ndarray
    steps: int
    seed: int
