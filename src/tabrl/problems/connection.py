"""One run's hold on a problem."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from tabrl.checks import MAX_COUNT
from tabrl.errors import ProblemError
from tabrl.problems.spaces.indexing import Capacity, outside
from tabrl.problems.spaces.labels import Labels

Call = Callable[[int], tuple[int, float, int]]  # gives a successor, a payoff and a signal


class Request(NamedTuple):
    """What a run tells the problem that it connects to."""

    seed: int  # for an environment's first reset
    state: int  # where a continued run stands; negative between episodes
    restrict: Callable[[int, int, np.ndarray], None]  # tells a player the actions that a state allows
    exploring_starts: bool
    saved: Mapping[str, np.ndarray]  # a continued run's `Connection.snapshot`; else empty
    # For each player, None or what has to be shown the state and its raw observation before the player moves.
    # That may return a continuous action, to be sent in place of the nearest level.
    consults: Sequence[Callable[[int, Any], Any] | None] = ()

    @property
    def consult(self) -> Callable[[int, Any], Any] | None:
        """That of a lone player."""
        return self.consults[0] if self.consults else None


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
    capacity : Capacity or None
        For a lone player whose states may grow.
    functions : sequence of callables
        The Python functions that `environment` names by `id`, so that their calls can be replayed.
    words : ndarray
        The state of the generator that the loop seeds for those functions, if they use one.
    """

    functions: Sequence[Call] = ()
    words = np.empty(0, np.uint64)

    def __init__(
        self,
        environment: object,
        states: Sequence[Labels],
        time_limit: int | None,
        capacity: Capacity | None = None,
    ) -> None:
        self.environment, self.states, self.time_limit = environment, states, time_limit
        self.capacity = capacity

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
        return self.capacity.make_room() if self.capacity else MAX_COUNT

    def rows(self, player: int) -> int:
        """The rows that a player's table needs for the coming chunk."""
        return self.capacity.rows if self.capacity else self.states[player].size

    def without_own_limit(self) -> AbstractContextManager[None]:
        """Meanwhile, only the loop cuts episodes short, as far as that can be arranged."""
        return nullcontext()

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
    except (TypeError, OverflowError):
        return False


def reward_of(source: str, reward: Any) -> float:
    """The reward as a float. An array that holds one number will do."""
    number = reward.item() if isinstance(reward, np.ndarray) and reward.size == 1 else reward
    if not is_finite(number):
        raise _bad_reward(source, reward)
    return float(number)


def bad_outcome(states: Labels, source: str, state: Any, reward: Any) -> ProblemError:
    """For a step whose reward or state is known to be at fault."""
    return outside(source, state, states) if is_finite(reward) else _bad_reward(source, reward)


def _bad_reward(source: str, reward: Any) -> ProblemError:
    return ProblemError(f"{source} gave the reward {reward!r:.60}; a reward must be a finite number.")
