"""What a log holds: arrays with an entry for each step, in order of episode and time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tabrl import checks
from tabrl.problems.spaces.columns import Combinations
from tabrl.problems.spaces.labels import Labels

END = -1  # the successor of a step that ended its episode
UNSEEN = -2  # the successor of a cut-off episode's last step, if the log does not show it


@dataclass(frozen=True, eq=False, repr=False)
class Steps:
    """Episode e is the rows from `first[e]` up to `first[e + 1]`. The arrays cannot be written to."""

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
    cluster: np.ndarray | None = None  # int32 from 0 without gaps, and the same throughout an episode
    # Int64 or float64: numbers as written, dates in the unit that they came in, several columns by rank.
    time: np.ndarray | None = None
    # The numbers behind each binned column of the state, by its name in `combinations`.
    raw: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Likewise for the next state, if the log has columns for it; NaN where those are empty.
    raw_next: Mapping[str, np.ndarray] = field(default_factory=dict)
    costs: bool = False  # whether the log gave costs, of which `reward` is the negative
    dropped: int = 0  # the table's rows that were left out for missing values

    def __post_init__(self) -> None:
        checks.table_size(self.states.size, self.actions.size)
        for value in (*vars(self).values(), *self.raw.values(), *self.raw_next.values()):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __len__(self) -> int:
        return len(self.state)

    @property
    def episodes(self) -> int:
        return len(self.first) - 1

    @cached_property
    def finished(self) -> np.ndarray:
        """For each episode, whether it truly ended rather than being cut off."""
        ended: np.ndarray = self.successor[self.first[1:] - 1] == END
        return ended

    @property
    def cut_off(self) -> int:
        return self.episodes - int(self.finished.sum())

    @cached_property
    def combinations(self) -> Combinations:
        """The states by their columns: `combinations.codes[state, j]` is the code in column j."""
        return Combinations.of(self.states)
