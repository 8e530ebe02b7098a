"""A policy of raw observations, which has no table for the run's states and is asked at every step."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from tabrl.errors import PolicyError
from tabrl.problems.spaces.labels import Labels
from tabrl.results.policy import Policy

Chances = tuple[tuple[int, float], ...]  # action indices, with their probabilities


class Consultation:
    """`policy` is a function of the observation, a `Policy` over other states, or a mapping by state.

    Attributes
    ----------
    answers : list or None
        If it is a list, each answer's chances are added to it.
    tells_chances : bool
        Whether those are the true ones. A function that returns an action may have drawn it at random.
    """

    def __init__(self, policy: Callable[[Any], Any] | Mapping[Any, Any], actions: Labels) -> None:
        if isinstance(policy, Policy) and policy.horizon is not None:
            raise PolicyError("A policy that depends on time can be followed only over its own states.")
        self.policy, self._actions = policy, actions
        self.answers: list[Chances] | None = None
        self.tells_chances = True
        self.masks: dict[int, np.ndarray] = {}

    def ask(self, states: Labels, state: int, observation: Any) -> tuple[Chances, Any]:
        """What the policy does, and its action itself if that is continuous, and so need not be a level."""
        answer, exact = self._answer(states, state, observation), None
        if isinstance(answer, Mapping) and self._actions.find(answer) < 0:
            chances = tuple((self._index(one, observation), float(p)) for one, p in answer.items() if p != 0)
            if abs(sum(abs(p) for _, p in chances) - 1) > 1e-6 or not all(p > 0 for _, p in chances):
                raise PolicyError(
                    f"The policy's probabilities {answer!r:.80} must be at least 0 and sum to 1."
                )
        else:
            chances = ((self._index(answer, observation), 1.0),)
            self.tells_chances &= isinstance(self.policy, Policy | Mapping)
            if self._actions.open_ended:
                level = self._actions.native(chances[0][0])
                exact = (
                    np.reshape(answer, level.shape).astype(level.dtype) if hasattr(level, "shape") else answer
                )
        if self.answers is not None:
            self.answers.append(chances)
        return chances, exact

    def _answer(self, states: Labels, state: int, observation: Any) -> Any:
        policy = self.policy
        if isinstance(policy, Policy):
            if policy.weights is not None:
                return policy.probabilities(observation)
            return policy(
                observation, mask=self.masks.get(state) if policy.actions.size == self._actions.size else None
            )
        if not isinstance(policy, Mapping):
            return policy(observation)
        key: Hashable = states.key(state)
        try:
            return policy[key]
        except KeyError:
            raise PolicyError(f"The policy has no action for state {key!r:.200}, which it reaches.") from None

    def _index(self, action: Any, observation: Any) -> int:
        index = self._actions.find(action)
        if index < 0:
            raise PolicyError(
                f"The policy takes {action!r} in state {observation!r:.200}; the actions are {self._actions}."
            )
        return index
