"""One run's hold on a problem."""

from collections.abc import Callable, Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from tabrl.checks import MAX_COUNT
from tabrl.errors import ProblemError
from tabrl.problems.spaces.labels import Labels

Call = Callable[[int], tuple[int, float, int]]  # gives a successor, a payoff and a signal


class Request(NamedTuple):
    """What a run tells the problem that it connects to."""

    seed: int  # for an environment's first reset
    state: int  # where a continued run stands; negative between episodes
    restrict: Callable[[int, int, np.ndarray], None]  # tells a player the actions that a state allows
    exploring_starts: bool
    saved: Mapping[str, np.ndarray]  # a continued run's `Connection.snapshot`; else empty


class Connection:
    """The piece that the loop steps, with whatever that refers to by address.

    Attributes
    ----------
    environment : NamedTuple
        See `kernels.learning.environments`.
    states : sequence of Labels
        Each player's states, or those met so far.
    time_limit : int or None
        The limit that the loop has to apply.
    functions : sequence of callables
        The Python functions that `environment` names by `id`, so that their calls can be replayed.
    words : ndarray
        The state of the generator that the loop seeds for those functions, if they use one.
    """

    functions: Sequence[Call] = ()
    words = np.empty(0, np.uint64)

    def __init__(self, environment: object, states: Sequence[Labels], time_limit: int | None) -> None:
        self.environment, self.states, self.time_limit = environment, states, time_limit

    def redirect(self, old: Sequence[Call], new: Sequence[Call]) -> None:
        """From its next chunk on, the loop calls each of `new` in place of its match in `old`."""
        swaps = dict(zip(map(id, old), map(id, new), strict=True))

        def swapped(piece: Any) -> object:
            if hasattr(piece, "_make"):
                return piece._make(map(swapped, piece))
            return swaps.get(piece, piece) if type(piece) is int else piece

        self.environment = swapped(self.environment)

    def rewards(self, payoff: float) -> Sequence[float]:
        """What each player earned in the call that returned `payoff`."""
        return [payoff]

    def make_room(self) -> int:
        """Prepare for a chunk of steps, and say how many it may have."""
        return MAX_COUNT

    def rows(self, player: int) -> int:
        """The rows that a player's table needs for the coming chunk."""
        return self.states[player].size

    def has_state(self, state: int) -> bool:
        """Whether a saved run may stand in this state."""
        return state < self.states[0].size

    def explain(self, error: Exception) -> None:
        """Raise a better error in place of one that came out of the loop, or add a note to it."""

    def snapshot(self) -> dict[str, np.ndarray]:
        """What a continued run needs from here, beyond the state's index."""
        return {}


def is_finite(reward: Any) -> bool:
    try:
        return isfinite(reward)
    except TypeError:
        return False


def bad_outcome(states: Labels, source: str, state: Any, reward: Any) -> ProblemError:
    if states.find(state) < 0:
        return ProblemError(f"{source} gave the state {state!r}, which is outside the states {states}.")
    return ProblemError(f"{source} gave the reward {reward!r}; a reward must be a finite number.")
