"""Where a game can go while the players follow policies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabrl.errors import PolicyError, ProblemError
from tabrl.games.forms.form import IDLE, Form, Outcomes, ranges
from tabrl.results.policy import Policy

Profile = Sequence[Policy | None]  # over the game's own states; None leaves the player free to choose


class Graph(NamedTuple):
    """The choices in some states, and their outcomes. A state in which no free player moves has one, IDLE."""

    pair_state: np.ndarray
    pair_action: np.ndarray
    outcomes: Outcomes  # by pair, with the chances of the policies multiplied in

    @property
    def states(self) -> np.ndarray:
        return np.unique(self.pair_state)


class _Support(NamedTuple):
    """A player's possible actions in each state, as a CSR matrix. A state with none is an error to reach."""

    indptr: np.ndarray
    action: np.ndarray
    weight: np.ndarray


class Play:
    """At most one free player may move in any state."""

    def __init__(self, form: Form, profile: Profile) -> None:
        self.form, self.profile, self.movers = form, profile, form.movers
        self._order = sorted(range(form.players), key=lambda player: profile[player] is not None)
        self._supports = [self._support(player) for player in range(form.players)]

    def _support(self, player: int) -> _Support:
        size, policy, allowed = self.form.states.size, self.profile[player], self.form.allowed(player)
        if policy is not None and policy.weights is None:
            state = np.flatnonzero(policy.choices >= 0)
            action, weight = policy.choices[state].astype(np.intp), np.ones(len(state))
        else:
            free = np.ones((size, self.form.actions[player].size), bool) if allowed is None else allowed
            table = free if policy is None else policy.to_weights()
            state, action = np.nonzero(table)
            weight = table[state, action].astype(float)
        if allowed is not None:
            sound = ~np.isin(state, state[~allowed[state, action]])
            state, action, weight = state[sound], action[sound], weight[sound]
        if self.movers is not None:
            idle = np.flatnonzero((self.movers != player) & (self.movers >= 0))
            places = state.searchsorted(idle)
            state, action = np.insert(state, places, idle), np.insert(action, places, IDLE)
            weight = np.insert(weight, places, 1.0)
        return _Support(state.searchsorted(np.arange(size + 1)), action, weight)

    def choices(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every joint action that can be taken in `states`: its state, its actions and its probability."""
        actions, chance = np.empty((len(states), self.form.players), np.int32), np.ones(len(states))
        for player in self._order:
            support = self._supports[player]
            stuck = support.indptr[states] == support.indptr[states + 1]
            if stuck.any():
                raise self._complaint(player, int(states[stuck.argmax()]))
            owner, places = ranges(support.indptr, states)
            states, actions, chance = states[owner], actions[owner], chance[owner] * support.weight[places]
            actions[:, player] = support.action[places]
        return states, actions, chance

    def expand(self, states: np.ndarray) -> Graph:
        """One step from `states`."""
        states, actions, chance = self.choices(states)
        chosen = actions[:, [policy is None for policy in self.profile]].max(axis=1, initial=IDLE)
        first = np.append(True, (np.diff(states) != 0) | (np.diff(chosen) != 0))
        found = self.form.outcomes(states, actions)
        pair, probability = (first.cumsum() - 1)[found.row], found.probability * chance[found.row]
        return Graph(states[first], chosen[first], found._replace(row=pair, probability=probability))

    def explore(self, roots: np.ndarray) -> Graph:
        """All that can be reached from `roots`."""
        seen, frontier, pairs, parts = np.zeros(self.form.states.size, bool), np.unique(roots), 0, []
        while len(frontier):
            seen[frontier] = True
            state, action, found = self.expand(frontier)
            parts.append((state, action, *found._replace(row=found.row + pairs)))
            pairs += len(state)
            frontier = np.unique(found.landing[~found.ends & ~seen[found.landing]])
        state, action, *outcomes = map(np.concatenate, zip(*parts, strict=True))
        return Graph(state, action, Outcomes(*outcomes))

    def _complaint(self, player: int, state: int) -> ProblemError | PolicyError:
        label, policy, allowed = self.form.states[state], self.profile[player], self.form.allowed(player)
        if policy is None or (allowed is not None and not allowed[state].any()):
            return ProblemError(f"No action is legal in state {label!r}, but the game goes on.")
        whose = f"Player {player}'s policy"
        if allowed is None or policy.choices[state] < 0:
            return PolicyError(f"{whose} has no action for state {label!r}, which play can reach.")
        taken = policy.actions[int(((policy.to_weights()[state] > 0) & ~allowed[state]).argmax())]
        return PolicyError(f"{whose} takes {taken!r} in state {label!r}, where that is illegal.")
