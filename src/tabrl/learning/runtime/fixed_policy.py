"""A given policy as the loop's behaviour."""

from typing import Any

import numpy as np

from tabrl.errors import PolicyError
from tabrl.kernels.learning.alias import SLOT, alias_table
from tabrl.kernels.learning.behaviours import NO_ACTION, Follow
from tabrl.problems.mdp.sampling import resting
from tabrl.problems.protocol import Seat
from tabrl.results.coercion import as_policy


class FixedPolicy:
    """None or "uniform" picks evenly among the actions that masks allow; other policies run as given."""

    def __init__(self, seat: Seat, policy: Any) -> None:
        model = seat.model
        self.uniform = policy is None or (isinstance(policy, str) and policy == "uniform")
        self.policy = policy = as_policy(
            "uniform" if self.uniform else policy,
            seat.states,
            seat.actions,
            allowed=seat.allowed,
            terminal=model.terminal if model else None,
        )
        self._legal = model.legal if model else seat.allowed
        choices, weights = np.array(np.atleast_2d(policy.choices)), policy.weights
        if self._legal is not None:
            choices[~self._legal[np.arange(seat.states.size), choices]] = NO_ACTION
            if weights is not None:
                choices[:, ((weights > 0) & ~self._legal).any(axis=1)] = NO_ACTION
        if model:  # an episode may start where nothing matters
            rest = resting(model)
            choices[:, rest] = model.legal[rest].argmax(axis=1)
            if weights is not None:
                weights = np.where(rest[:, None], model.legal, weights)
        slots = np.empty(0, SLOT) if weights is None else _slots(weights)
        self.behaviour = Follow(choices, slots, seat.actions.size)

    def restrict(self, state: int, allowed: np.ndarray) -> None:
        if self.uniform:
            assert self.policy.weights is not None
            self.policy.weights[state] = allowed / allowed.sum()
            self.policy.choices[state] = allowed.argmax()
            self.behaviour.slots[state * len(allowed) : (state + 1) * len(allowed)] = _slots(allowed[None])[
                :-1
            ]

    def complaint(self, state: int, age: int) -> PolicyError:
        """Why the policy cannot act in `state`."""
        policy = self.policy
        label = policy.states[state]
        choice = np.atleast_2d(policy.choices)[min(age, (policy.horizon or 1) - 1), state]
        if choice < 0 or self._legal is None:
            return PolicyError(f"The policy has no action for state {label!r}, which it reaches.")
        if policy.weights is not None:
            choice = ((policy.weights[state] > 0) & ~self._legal[state]).argmax()
        return PolicyError(
            f"The policy takes {policy.actions[choice]!r} in state {label!r}, where that is illegal."
        )


def _slots(weights: np.ndarray) -> np.ndarray:
    states, actions = weights.shape
    shares = weights * (actions / weights.sum(axis=1, keepdims=True).clip(min=1e-300))
    return alias_table(
        np.arange(states + 1) * actions, np.tile(np.arange(actions), states), 0.0, shares.ravel()
    )
