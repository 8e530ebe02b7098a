"""A model as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from tabrl.errors import PolicyError
from tabrl.problems.mdp.storage import ModelArrays


class ModelEnv(gymnasium.Env[Any, Any]):
    """Observations and actions are indices into the model's `states` and `actions`.

    `info["action_mask"]` gives the actions to choose from. Gymnasium expects every action of the space to be
    accepted, so an illegal one is replaced by the first legal one, and `info["illegal_action"]` says so.
    """

    def __init__(self, mdp: ModelArrays) -> None:
        self.mdp = mdp
        self.observation_space = Discrete(mdp.states.size)
        self.action_space = Discrete(mdp.actions.size)
        self._starts = mdp.start.cumsum()
        self._state: int | None = None
        self._age = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._age = self._draw(self._starts), 0
        return self._state, self._info(self._state)

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, state = self.mdp, self._state
        if state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if not self.action_space.contains(action):
            raise PolicyError(f"An action is an index from 0 to {mdp.actions.size - 1}, not {action!r}.")
        illegal = not mdp.legal[state, int(action)]
        pair = int(mdp.state_indptr[state]) + (0 if illegal else np.count_nonzero(mdp.legal[state, :action]))
        begin, end = mdp.indptr[pair : pair + 2].tolist()
        outcome = begin + self._draw(mdp.probability[begin:end].cumsum())
        self._state = int((mdp.successor if mdp.landing is None else mdp.landing)[outcome])
        self._age += 1
        reward = mdp.pair_reward[pair] if mdp.outcome_reward is None else mdp.outcome_reward[outcome]
        terminated = bool(mdp.successor[outcome] == mdp.states.size)
        truncated = mdp.time_limit is not None and self._age >= mdp.time_limit
        return (
            self._state,
            float(reward),
            terminated,
            truncated,
            self._info(self._state) | {"illegal_action": illegal},
        )

    def _draw(self, cumulative: np.ndarray) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))

    def _info(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.mdp.allowed[state].astype(np.int8)}
