"""What to do in each state, in the problem's own terms."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from tabrl.errors import LabelError, PolicyError
from tabrl.problems.spaces.labels import Labels

NO_ACTION = -1


class Policy:
    """`policy(state)` is the recommended action; `policy.probabilities(state)` gives each action's chance.

    `choices` holds action indices: (S,), or (T, S) if the policy depends on time, with -1 where it has no
    answer. A random policy has (S, A) `weights` instead, and recommends its likeliest action.
    """

    def __init__(
        self,
        states: Labels,
        actions: Labels,
        choices: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        if weights is not None:
            weights = _checked_weights(states, actions, weights)
            choices = np.where(weights.any(axis=1), weights.argmax(axis=1), NO_ACTION)
        assert choices is not None
        if choices.ndim not in (1, 2) or choices.shape[-1] != states.size or choices.dtype.kind not in "iu":
            raise PolicyError(
                f"A policy needs one whole action index for each of {states.size:,} states, "
                f"not {choices.dtype} of shape {choices.shape}."
            )
        if choices.size and not NO_ACTION <= choices.min() <= choices.max() < actions.size:
            raise PolicyError(f"A policy's action indices must be from 0 to {actions.size - 1}.")
        self.states, self.actions, self.weights = states, actions, weights
        self.choices = np.ascontiguousarray(choices, dtype=np.int32)

    @property
    def horizon(self) -> int | None:
        """The number of periods, if the policy depends on time."""
        return len(self.choices) if self.choices.ndim == 2 else None

    def __call__(self, state: Any, t: int = 0) -> Any:
        """The action for `state`, `t` steps into the episode if that matters."""
        index = self.states.index(state)
        choice = self._stationary[index] if self._stationary else self._choices_at(t)[index]
        if choice < 0:
            raise LabelError(f"The policy has no action for state {state!r}: no decision there was seen.")
        return self.actions.native(choice)

    def probabilities(self, state: Any, t: int = 0) -> dict[Hashable, float]:
        """The probability of every action in `state`."""
        choice = self.actions.find(self(state, t))
        row = (
            np.arange(self.actions.size) == choice
            if self.weights is None
            else self.weights[self.states.index(state)]
        )
        return {self.actions.key(action): float(weight) for action, weight in enumerate(row)}

    def to_weights(self) -> np.ndarray:
        """(S, A) probabilities, with a row of zeros where the policy has no answer."""
        if self.horizon is not None:
            raise PolicyError("This needs a policy that does not depend on time.")
        if self.weights is not None:
            return self.weights
        return (self.choices[:, None] == np.arange(self.actions.size)).astype(float)

    @cached_property
    def _stationary(self) -> list[int]:
        return self.choices.tolist() if self.horizon is None else []

    def _choices_at(self, t: int) -> np.ndarray:
        if not 0 <= t < len(self.choices):
            raise PolicyError(f"The policy covers t = 0 to {len(self.choices) - 1}, not {t}.")
        return self.choices[t]

    def __repr__(self) -> str:
        kind = "deterministic" if self.weights is None else "random"
        periods = "" if self.horizon is None else f", {self.horizon:,} periods"
        return f"<Policy: {kind}, {self.states.size:,} states, {self.actions.size:,} actions{periods}>"


def _checked_weights(states: Labels, actions: Labels, weights: np.ndarray) -> np.ndarray:
    if weights.shape != (states.size, actions.size):
        raise PolicyError(
            f"A policy's probabilities need the shape {(states.size, actions.size)}, not {weights.shape}."
        )
    weights = np.ascontiguousarray(weights, dtype=np.float64)
    totals = weights.sum(axis=1)
    good = (weights >= 0).all(axis=1) & ((abs(totals - 1) <= 1e-6) | (totals == 0))
    if not good.all():
        state = int(good.argmin())
        raise PolicyError(
            f"The policy's probabilities in state {states[state]!r} must be at least 0 and sum to 1, "
            f"but they sum to {totals[state]:.9g}."
        )
    return weights / np.where(abs(totals - 1) > 1e-12, totals + (totals == 0), 1.0)[:, None]
