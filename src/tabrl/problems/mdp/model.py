"""A known model: sparse outcomes for each state and action."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl import archive, checks
from tabrl.errors import ProblemError
from tabrl.files import PathLike
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.problems.spaces.labels import Labels

if TYPE_CHECKING:
    import gymnasium

Event = tuple[float, Hashable, float, bool]  # probability, next state, reward, terminated


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A finite Markov decision process. Build one with a `from_` method; its arrays are read-only.

    With S states and A actions, the outcomes of state s under action a are entries `first[s*A + a]` up to
    `first[s*A + a + 1]` of `successor`, `probability`, `outcome_reward` and `landing`. Ending belongs to
    the outcome: its successor is then S, a sink of value 0, and `landing` keeps where it really went.
    An illegal action has no outcome. Every legal action of a terminal state ends at once and pays 0.
    """

    states: Labels
    actions: Labels
    first: np.ndarray  # (S*A + 1,) uint32
    successor: np.ndarray  # uint32, at most S
    probability: np.ndarray  # positive; each pair's sum to 1
    reward: np.ndarray  # (S, A) expected reward, 0 where illegal
    outcome_reward: np.ndarray | None  # None if the reward depends on the pair alone
    landing: np.ndarray | None  # uint32; None if nothing ends
    legal: np.ndarray  # (S, A) bool, at least one in each state
    terminal: np.ndarray  # (S,) bool
    start: np.ndarray  # (S,) probabilities
    mask: np.ndarray | None = None  # (S, A) bool: the legal actions that learners and planners may choose
    name: str = "MDP"
    gamma: float | None = None  # the problem's own discount
    time_limit: int | None = None
    grid: Grid | None = None
    derived: dict[Any, Any] = field(default_factory=dict, init=False)  # what methods compute once per model

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        if self.gamma is not None:
            object.__setattr__(self, "gamma", checks.discount(self.gamma))
        if self.time_limit is not None:
            object.__setattr__(self, "time_limit", checks.count("time_limit", self.time_limit))

    @property
    def allowed(self) -> np.ndarray:
        """(S, A) bool: what learners and planners choose from."""
        return self.legal if self.mask is None else self.mask

    def __repr__(self) -> str:
        return (
            f"<{self.name}: {self.states.size:,} states, {self.actions.size:,} actions, "
            f"{len(self.successor):,} outcomes>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "derived": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @staticmethod
    def from_arrays(
        P: Any,
        R: Any,
        *,
        start: Any = None,
        terminal: Any = None,
        legal: Any = None,
        layout: str = "tabrl",
        pairs: tuple[Any, Any] | None = None,
        **about: Any,
    ) -> MDP:
        """A model from arrays. Sparse input is never made dense.

        `P` is dense (S, A, S) or SciPy sparse (S*A, S) with row `s*A + a`; `R` is (S, A) or (S, A, S).
        `start` holds (S,) probabilities (default: any state that is not terminal), and `terminal` (S,) and
        `legal` (S, A) booleans. `layout="pymdptoolbox"` takes one (S, S) matrix per action.
        `layout="quantecon"` reads a reward of -inf as illegal, and with `pairs=(s_indices, a_indices)`
        takes one row of `P` and one entry of `R` per pair. `about` sets `name`, `gamma` and `time_limit`.
        """
        from tabrl.problems.mdp.arrays import from_arrays

        return from_arrays(P, R, start, terminal, legal, layout, pairs, about)

    @staticmethod
    def from_events(
        start: Any,
        actions: Callable[[Any], Iterable[Hashable]],
        events: Callable[[Any, Any], Iterable[Event]],
        *,
        states: Iterable[Hashable] | Labels = (),
        max_states: int = 2_000_000,
        **about: Any,
    ) -> MDP:
        """A model found by search from `start`, a state or a dict of states and their probabilities.

        `actions(state)` lists the legal actions, and `events(state, action)` yields
        `(probability, next_state, reward, terminated)`. States and actions are any hashable values.
        `states` lists states to include, in this order, whether or not they can be reached. The search
        stops with an error past `max_states`. `about` sets `name`, `gamma` and `time_limit`.
        """
        from tabrl.problems.mdp.events import from_events

        return from_events(start, actions, events, states, max_states, about)

    @staticmethod
    def from_gymnasium(env: str | gymnasium.Env, *, trust: bool = False) -> MDP:
        """An environment's table `P`, where that is known to match its `step` or `trust` says so."""
        from tabrl.problems.gym.tables import from_gymnasium

        return from_gymnasium(env, trust)

    def to_gymnasium(self) -> gymnasium.Env:
        """The model as an environment whose observations and actions are indices."""
        from tabrl.problems.mdp.environment import ModelEnv

        return ModelEnv(self)

    def save(self, path: PathLike) -> None:
        """Write the model atomically; `tabrl.load` reads it."""
        header = {key: getattr(self, key) for key in ("name", "gamma", "time_limit", "grid")}
        header |= {"states": self.states.to_json(), "actions": self.actions.to_json()}
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        archive.write(path, "model", header, arrays)

    @staticmethod
    def from_saved(header: archive.Header, arrays: archive.Arrays) -> MDP:
        from tabrl.problems.mdp.assembly import assemble

        states, actions = labels_from_json(header["states"]), labels_from_json(header["actions"])
        if arrays["legal"].shape != (states.size, actions.size):
            raise ProblemError("its labels do not match its arrays")
        return assemble(
            states,
            actions,
            first=arrays["first"],
            landing=arrays.get("landing", arrays["successor"]),
            probability=arrays["probability"],
            reward=arrays.get("outcome_reward", arrays["reward"]),
            ends=arrays["successor"] == states.size,
            **{key: arrays.get(key) for key in ("legal", "terminal", "start", "mask")},
            **{key: header[key] for key in ("name", "gamma", "time_limit")},
            grid=Grid.from_json(header["grid"]),
        )
