"""What every kind of problem offers to those who learn on it."""

from collections.abc import Mapping
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from tabrl.problems.connection import Connection, Request
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.labels import Labels

RanOn = Literal["table", "compiled simulator", "python step"]


class Seat(Protocol):
    """What one learner can know beforehand. A problem for one learner is its own seat."""

    @property
    def name(self) -> str: ...

    @property
    def states(self) -> Labels: ...

    @property
    def actions(self) -> Labels: ...

    @property
    def allowed(self) -> np.ndarray | None:
        """(S, A) bool: the actions to choose from. None if all are, or if that shows only in play."""

    @property
    def model(self) -> MDP | None:
        """The probabilities, where they are known."""

    @property
    def time_limit(self) -> int | None: ...

    @property
    def grid(self) -> Grid | None: ...


class Playable(Protocol):
    """What the loop can step, with one learner or several."""

    @property
    def name(self) -> str: ...

    @property
    def gamma(self) -> float | None:
        """Its own discount, if it has one."""

    @property
    def ran_on(self) -> RanOn: ...

    @property
    def stateful(self) -> bool:
        """Whether it keeps its own state. Then each run needs a copy, and none continues mid-episode."""

    def sources(self) -> Mapping[str, object]:
        """The user's objects that make it the problem it is, by the names to call them in a message."""

    def connect(self, request: Request) -> Connection: ...


@runtime_checkable
class Problem(Seat, Playable, Protocol):
    """A problem for one learner: a model, a simulator or an environment."""
