"""A Gymnasium environment that can only be stepped."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Final

import gymnasium
import numpy as np

from tabrl.errors import ProblemError
from tabrl.problems.connection import Connection, Request
from tabrl.problems.gym import tables
from tabrl.problems.gym.spaces import actions_of, has_picture, spaces_of, states_of
from tabrl.problems.mdp.model import MDP
from tabrl.problems.pilot import pilot
from tabrl.problems.sameness.snapshot import layers
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.discovered import observing
from tabrl.problems.spaces.labels import Labels
from tabrl.problems.spaces.view import View


class Stepped:
    """What tabrl knows of an environment without a trusted table. `names` are its dimensions', if known."""

    model = None
    gamma: float | None = None
    ran_on: Final = "python step"
    stateful = True
    allowed = None  # masks show only as it is stepped
    made = False  # by tabrl, which then has to close it

    def __init__(
        self, env: gymnasium.Env[Any, Any], view: View | None = None, names: Sequence[str] | None = None
    ) -> None:
        self.env, self.name, view = env, tables.name_of(env), view or View()
        observations, moves = spaces_of(env)
        try:
            inspect.signature(env.unwrapped.reset).bind(seed=0)
        except TypeError:
            raise ProblemError(
                f"{self.name} needs Gymnasium's reset(self, *, seed=None, options=None)."
            ) from None
        known = view.known_actions
        keeps_levels = view.actions is None and not isinstance(moves, gymnasium.spaces.Discrete)
        keeps_levels = keeps_levels and known is not None and known.open_ended
        self.actions = known if keeps_levels and known is not None else self._actions(moves, view)

        def build(bins: Bins | None) -> Labels:
            play = None if view.blind else self._pilot
            return states_of(observations, self.actions.size, bins, play, names)

        self.states = view.states(build)
        self.shows_pictures = has_picture(observations)
        self.drawn = view.drawn and env.render_mode == "human"
        self.time_limit = tables.time_limit_of(env)
        self.grid = None if self.states.open_ended else tables.grid_of(env)

    def _pilot(self, read: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Nobody wants to watch this, at a few frames a second."""
        core = self.env.unwrapped
        with ExitStack() as stack:
            if vars(core).get("render_mode") == "human":
                stack.callback(setattr, core, "render_mode", "human")
                core.render_mode = None
            return pilot(self._connect, self.actions.size, read)

    def _actions(self, space: gymnasium.Space[Any], view: View) -> Labels:
        return actions_of(space, view.actions)

    def close(self) -> None:
        self.env.close()

    def sources(self) -> dict[str, object]:
        return layers(self.env) | observing(self.states)

    def connect(self, request: Request) -> Connection:
        return self._connect(self.states, request)

    def _connect(self, states: Labels, request: Request) -> Connection:
        from tabrl.problems.gym.connection import EnvConnection

        return EnvConnection(self.env, self.name, states, self.actions, request)


class SteppedModel(Stepped):
    """A model whose states the learner sees only through `observe`. Its probabilities do not apply."""

    def __init__(self, mdp: MDP, view: View) -> None:
        self._listed = mdp.actions
        super().__init__(_Labelled(mdp), view)
        self.name, self.gamma, self.time_limit = mdp.name, mdp.gamma, mdp.time_limit

    def _actions(self, space: gymnasium.Space[Any], view: View) -> Labels:
        super()._actions(space, view)  # which refuses bins
        return self._listed


class _Labelled(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A model's environment, with labels in place of indices."""

    def __init__(self, mdp: MDP) -> None:
        super().__init__(mdp.to_gymnasium())
        self._states, self._actions = mdp.states, mdp.actions

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        state, info = self.env.reset(seed=seed)
        return self._states.native(state), info

    def step(self, action: Any) -> Any:
        state, *rest = self.env.step(self._actions.find(action))
        return self._states.native(state), *rest
