"""A given policy as the loop's behaviour."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from tabrl.digests import digest
from tabrl.errors import PolicyError
from tabrl.kernels.learning.alias import SLOT, alias_table
from tabrl.kernels.learning.behaviours import NO_ACTION, Follow
from tabrl.learning.runtime.consultation import Chances, Consultation
from tabrl.problems.mdp.sampling import resting
from tabrl.problems.protocol import Seat
from tabrl.problems.spaces.discovered import extends
from tabrl.problems.spaces.labels import Labels
from tabrl.results.coercion import as_policy
from tabrl.results.policy import Policy
from tabrl.results.result import Result
from tabrl.results.seating import is_uniform, table_for


class FixedPolicy:
    """None or "uniform" picks evenly among the actions that masks allow; other policies run as given.

    Where the states cannot be listed, a policy with no table for them is asked at every step, and one
    with a table falls back on a legal action in the states that it lacks.
    """

    def __init__(self, seat: Seat, policy: Any) -> None:
        model, self._states, self._actions = seat.model, seat.states, seat.actions
        self.uniform, self.consultation = is_uniform(policy), None
        self._open = model is None and (seat.states.open_ended or seat.actions.open_ended)
        given = policy.policy if isinstance(policy, Result) and policy.policy is not None else policy
        if not self._open:
            table = table_for(seat, policy)
        elif (
            isinstance(given, Policy) and extends(seat.states, given.states) and given.actions == seat.actions
        ):
            table = given
        elif callable(given) or isinstance(given, Mapping):
            self.consultation = Consultation(given, seat.actions)
            table = Policy(seat.states, seat.actions, weights=np.zeros((seat.states.size, seat.actions.size)))
        else:
            table = as_policy("uniform" if self.uniform else policy, seat.states, seat.actions)
        self._table, self._legal = table, model.legal if model else seat.allowed
        choices, self.weights = np.array(np.atleast_2d(table.choices)), table.weights
        if self._legal is not None:
            choices[~self._legal[np.arange(seat.states.size), choices]] = NO_ACTION
            if self.weights is not None:
                choices[:, ((self.weights > 0) & ~self._legal).any(axis=1)] = NO_ACTION
        weights = self.weights
        if model:  # an episode may start where nothing matters
            rest = resting(model)
            choices[:, rest] = model.legal[rest].argmax(axis=1)
            if weights is not None:
                weights = np.where(rest[:, None], model.legal, weights)
        self.behaviour = Follow(
            choices, np.empty(0, SLOT) if weights is None else _slots(weights), seat.actions.size
        )
        if self._open:
            self._complete(seat.states.size)

    @property
    def policy(self) -> Policy:
        """The policy over the run's states. That of a consulted one has no answers."""
        table, size = self._table, self._states.size
        if self.uniform and self.weights is not None:
            return Policy(self._states, self._actions, weights=self.weights[:size])
        if table.states is self._states or not self._open:
            return table
        if table.weights is not None:
            return Policy(self._states, self._actions, weights=_padded(table.weights.T, size, 0).T)
        return Policy(self._states, self._actions, _padded(table.choices, size, NO_ACTION))

    @property
    def portable(self) -> Any:
        """What makes an equal `FixedPolicy` in another run or process."""
        return "uniform" if self.uniform else self.consultation.policy if self.consultation else self._table

    @property
    def mark(self) -> str | None:
        """What tells consulted policies apart, as `policy` does the others."""
        return digest(self.consultation.policy) if self.consultation else None

    @property
    def consult(self) -> Callable[[int, Any], Any] | None:
        """For `Request.consults`."""
        return self._consult if self.consultation else None

    def _consult(self, state: int, observation: Any) -> Any:
        assert self.consultation is not None
        chances, exact = self.consultation.ask(self._states, state, observation)
        self._set(state, chances)
        return exact

    def _set(self, state: int, chances: Chances) -> None:
        width = self._actions.size
        self.behaviour.choices[0, state] = chances[0][0] if chances else NO_ACTION
        self.behaviour.slots[state * width : (state + 1) * width] = _row(chances, width)

    def make_room(self, states: Labels, rows: int) -> None:
        """Cover `rows` rows of the run's own `states`, which may grow."""
        self._states = states
        if rows > self.behaviour.choices.shape[1]:
            self._complete(rows)

    def _complete(self, rows: int) -> None:
        """Give every row an action."""
        choices, slots, width = self.behaviour
        choices = _padded(choices, rows, NO_ACTION)
        lacking = choices[0] < 0
        if not self.consultation:
            choices[choices < 0] = self._table.fallback()
        if self.weights is not None:
            self.weights = _padded(self.weights.T, rows, 0).T.copy()
            self.weights[lacking] = 1 / width if self.uniform else np.arange(width) == self._table.fallback()
            old, slots = slots[:-1], _slots(self.weights)
            if self.consultation:  # its last answer may not have been acted on yet
                slots[: len(old)] = old
        self.behaviour = Follow(choices, slots, width)

    def is_unmet(self, states: np.ndarray) -> np.ndarray | None:
        """For each index, whether the policy's own run never acted there. None if that does not apply."""
        if self.uniform or self.consultation or not self._table.states.open_ended or not self._open:
            return None
        unmet: np.ndarray = np.append(np.atleast_2d(self._table.choices)[0] < 0, True)
        return unmet.take(states, mode="clip")

    def restrict(self, state: int, allowed: np.ndarray) -> None:
        """Take in the actions that a state turned out to allow."""
        table = self._table
        if self.consultation:
            self.consultation.masks[state] = allowed
        elif self.uniform and self.weights is not None:
            self.weights[state] = allowed / max(allowed.sum(), 1)
            self._set(state, tuple((int(one), 1.0) for one in np.flatnonzero(allowed)))
        elif self._open and table.states.open_ended:
            own = (
                np.atleast_2d(table.choices)[:, state] if state < table.states.size else np.array([NO_ACTION])
            )
            chosen = np.where((own >= 0) & allowed[own], own, table.fallback(allowed))
            if self.weights is None:
                self.behaviour.choices[:, state] = chosen if allowed.any() else NO_ACTION
            elif own[0] < 0:
                self.weights[state] = np.arange(len(allowed)) == chosen[0]
                self._set(state, ((int(chosen[0]), 1.0),))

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


def _padded(array: np.ndarray, size: int, fill: int) -> np.ndarray:
    """With `size` entries on its last axis."""
    more = [(0, 0)] * (array.ndim - 1) + [(0, size - array.shape[-1])]
    return np.pad(array, more, constant_values=fill)


@lru_cache(maxsize=256)
def _row(chances: Chances, width: int) -> np.ndarray:
    weights = np.zeros((1, width))
    for action, chance in chances:
        weights[0, action] += chance
    return _slots(weights)[:-1]


def _slots(weights: np.ndarray) -> np.ndarray:
    states, actions = weights.shape
    shares = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-300)
    return alias_table(
        np.arange(states + 1) * actions, np.tile(np.arange(actions), states), 0.0, shares.ravel()
    )
