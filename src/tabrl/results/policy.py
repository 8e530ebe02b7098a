"""What to do in each state, in the problem's own terms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np

from tabrl.errors import LabelError, PolicyError
from tabrl.problems.spaces.labels import Labels

NO_ACTION = -1


class Policy:
    """What to do in each state. `policy(state)` is the action, and `probabilities(state)` each one's chance.

    A policy that was learned with `observe=`, behind bins or on first sight takes the raw observation. In a
    state that its run never met, it takes the legal action that it takes in the most other states.

    Parameters
    ----------
    states, actions : Labels
        Those of a result or a problem, such as `result.states`.
    choices : ndarray of shape (S,), or (T, S) if the policy depends on time
        Action indices, with -1 where the policy has no answer of its own.
    weights : ndarray of shape (S, A), optional
        Probabilities, in place of `choices`. Such a policy recommends its likeliest action.

    Examples
    --------
    >>> forest = tabrl.make("forest")
    >>> policy = tabrl.Policy(forest.states, forest.actions, weights=np.tile([0.25, 0.75], (3, 1)))
    >>> policy(0), policy.probabilities(0)
    ('cut', {'wait': 0.25, 'cut': 0.75})
    """

    legal: Callable[[Any, Any], bool] | None = None  # a simulator's, to ask in states that were never met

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

    def __call__(self, state: Any, t: int = 0, *, mask: Any = None) -> Any:
        """The action for `state`, `t` steps into the episode if that matters.

        With `mask`, a flag for each action, it is one of those flagged.
        """
        return self.actions.native(self._answer(state, t, mask)[1])

    def _answer(self, state: Any, t: int, mask: Any) -> tuple[int, int]:
        """The index of the state, or -1 if the action is a fallback, and that of the action."""
        index = self.states.locate(state) if self.states.grows else self.states.index(state)
        choice = NO_ACTION if index < 0 else (self._stationary or self._choices_at(t))[index]
        if self.states.open_ended and mask is None:
            mask = self._own_mask(state)
        elif choice < 0 and not self.states.open_ended:
            raise LabelError(f"The policy has no action for state {state!r}: no decision there was seen.")
        if mask is not None:
            mask = np.ravel(mask)
            if mask.size != self.actions.size or not mask.any() or not np.isin(mask, (0, 1)).all():
                raise PolicyError(f"A mask needs 0 or 1 for each of {self.actions.size} actions, and some 1.")
        return (
            (index, choice) if choice >= 0 and (mask is None or mask[choice]) else (-1, self.fallback(mask))
        )

    def _own_mask(self, state: Any) -> Any:
        if self.legal is not None:
            return [bool(self.legal(state, action)) for action in self.actions]
        return state.get("action_mask") if isinstance(state, Mapping) else None

    def fallback(self, allowed: np.ndarray | None = None) -> int:
        """The index of the action, among those allowed, that the policy takes in the most states."""
        return int(
            (self._popularity if allowed is None else np.where(allowed, self._popularity, -1)).argmax()
        )

    @cached_property
    def _popularity(self) -> np.ndarray:
        return np.bincount(self.choices[self.choices >= 0], minlength=self.actions.size)

    def probabilities(self, state: Any, t: int = 0) -> dict[Hashable, float]:
        """The probability of every action in `state`."""
        index, choice = self._answer(state, t, None)
        row = (
            np.arange(self.actions.size) == choice
            if self.weights is None or index < 0
            else self.weights[index]
        )
        return {self.actions.key(action): float(weight) for action, weight in enumerate(row)}

    def to_weights(self) -> np.ndarray:
        """(S, A) probabilities, with a row of zeros where the policy has no answer."""
        if self.horizon is not None:
            raise PolicyError("This needs a policy that does not depend on time.")
        if self.weights is not None:
            return self.weights
        weights: np.ndarray = (self.choices[:, None] == np.arange(self.actions.size)).astype(float)
        return weights

    @cached_property
    def _stationary(self) -> list[int]:
        return self.choices.tolist() if self.horizon is None else []

    def _choices_at(self, t: int) -> np.ndarray:
        if not 0 <= t < len(self.choices):
            raise PolicyError(f"The policy covers t = 0 to {len(self.choices) - 1}, not {t}.")
        return cast(np.ndarray, self.choices[t])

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
    scaled: np.ndarray = weights / np.where(abs(totals - 1) > 1e-12, totals + (totals == 0), 1.0)[:, None]
    return scaled
