"""What `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tabrl.results import frames
from tabrl.results.estimate import Estimate
from tabrl.results.result import Result

if TYPE_CHECKING:
    import polars as pl


@dataclass(eq=False, repr=False, kw_only=True)
class Fitted(Result):
    """A `Result` that was fitted to a log."""

    visits: np.ndarray
    steps: int
    episodes: int
    seed: int
    columns: dict[str, np.ndarray]  # further (S,) arrays for `to_frame`
    action_columns: dict[str, np.ndarray]  # likewise, of action indices or -1

    @property
    def estimate(self) -> Estimate:
        """The value of `policy` from the start."""
        return self.scores["estimate"]

    @property
    def logged(self) -> Estimate:
        """The value of what was done in the log."""
        return self.scores["logged"]

    @property
    def gain(self) -> Estimate:
        """`estimate` minus `logged`."""
        return self.scores["gain"]

    def _by_state(self, shown: np.ndarray) -> pl.DataFrame:
        common = super()._by_state(shown)
        others = [
            frames.labelled(self.actions, "action", indices[shown]).rename(f"{name}_{{}}".format)
            for name, indices in self.action_columns.items()
        ]
        numbers = frames.frame({name: column[shown] for name, column in self.columns.items()})
        return frames.beside(common[:, :-2], *others, common[:, -2:], numbers)

    def _fits_its_labels(self) -> bool:
        columns = (self.columns | self.action_columns).values()
        return super()._fits_its_labels() and all(column.shape == self.v.shape for column in columns)
