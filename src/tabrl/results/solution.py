"""What `solve` returns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tabrl import archive
from tabrl.errors import SettingError
from tabrl.problems.mdp.storage import spread
from tabrl.results import frames
from tabrl.results.result import Result

if TYPE_CHECKING:
    import polars as pl


class _OnDemand:
    """A solution's `q`. Where only some pairs are legal, the dense table is made on demand."""

    def __get__(self, solution: Solution | None, kind: type) -> np.ndarray | None:
        if solution is None:
            return None
        if vars(solution)["q"] is None and (pairs := solution.pairs):
            width = solution.actions.size
            vars(solution)["q"] = spread(pairs["q"], pairs["state_indptr"], pairs["action"], width, -np.inf)
        table: np.ndarray | None = vars(solution)["q"]
        return table

    def __set__(self, solution: Solution, table: np.ndarray | None) -> None:
        vars(solution)["q"] = table


@dataclass(eq=False, repr=False, kw_only=True)
class Solution(Result):
    """A `Result` that was computed from a model.

    Attributes
    ----------
    error_bound : float
        A proven bound on the error of every value.
    v_by_time : ndarray of shape (T + 1, S), or None
        With a horizon, the values at each time.
    curve : polars.DataFrame
        With `track=True`, a row for each iteration: `iteration`, `delta`, `policy_changes` and `seconds`.

    Examples
    --------
    >>> tabrl.solve("forest", tol=1e-9).error_bound <= 1e-9
    True
    """

    error_bound: float
    v_by_time: np.ndarray | None = None
    q: np.ndarray | None = _OnDemand()  # type: ignore[assignment]
    # The legal pairs' `state_indptr`, `action` and `q`, as in a CSR matrix; empty if `q` was given whole.
    pairs: dict[str, np.ndarray] = field(default_factory=dict)

    def value(self, state: Any, t: int = 0) -> float:
        """The value of `state`; with a horizon, `t` steps into the episode."""
        if self.v_by_time is None:
            return super().value(state)
        if not 0 <= t < len(self.v_by_time):
            raise SettingError(f"t must be from 0 to {len(self.v_by_time) - 1}, not {t}.")
        return float(self.v_by_time[t, self.states.index(state)])

    def _q_row(self, state: int) -> np.ndarray:
        if not self.pairs:
            return super()._q_row(state)
        own, row = slice(*self.pairs["state_indptr"][state : state + 2]), np.full(self.actions.size, -np.inf)
        row[self.pairs["action"][own]] = self.pairs["q"][own]
        return row

    def to_saved(self) -> tuple[archive.Header, archive.Arrays]:
        """The legal pairs are saved in place of the dense table."""
        if not self.pairs:
            return super().to_saved()
        header, arrays = replace(self, q=None, pairs={}).to_saved()
        del header["pairs"]
        return header, arrays | {f"pairs.{name}": array for name, array in self.pairs.items()}

    def _fits_its_labels(self) -> bool:
        if not self.pairs:
            return super()._fits_its_labels()
        indptr, action = self.pairs["state_indptr"].astype(np.int64), self.pairs["action"]
        return bool(
            replace(self, q=None, pairs={})._fits_its_labels()
            and indptr.shape == (self.states.size + 1,)
            and indptr[0] == 0 < np.diff(indptr).min()
            and action.shape == self.pairs["q"].shape == (indptr[-1],)
            and 0 <= action.min() <= action.max() < self.actions.size
        )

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

    @classmethod
    def from_saved(cls, header: archive.Header, arrays: archive.Arrays) -> Self:
        """Format 1 had the visits under another name."""
        renamed = {"visits": arrays["columns.backups"]} if "columns.backups" in arrays else {}
        return super().from_saved(header, arrays | renamed)
