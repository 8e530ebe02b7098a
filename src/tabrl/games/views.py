"""What a player sees of a game's state."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tabrl.errors import ProblemError
from tabrl.games.forms.callables import of_state
from tabrl.games.forms.form import Form
from tabrl.problems.spaces.labels import Labels, Listed
from tabrl.results.policy import Policy

WAITING = "(no move)"  # stands for all the states in which the player has nothing to choose


class PrivateView(NamedTuple):
    states: Labels
    rows: np.ndarray  # which of them the player sees in each of the game's

    @classmethod
    def of(cls, observe: object, form: Form, player: int) -> "PrivateView":
        function, rows = of_state("observe", observe, player), []
        places: dict[Hashable, int] = {}
        for state, acts in zip(form.states, form.acts(player).tolist(), strict=True):
            seen = function(state) if acts else WAITING
            if not isinstance(seen, Hashable) or seen != seen:
                raise ProblemError(f"observe({state!r}) gave {seen!r}. Return a number, text or a tuple.")
            rows.append(places.setdefault(seen, len(places)))
        return cls(Listed(list(places)), np.array(rows, np.int32))

    def allowed(self, form: Form, player: int) -> np.ndarray | None:
        """The legal actions by view. A player cannot obey what it cannot see."""
        full = form.allowed(player)
        if full is None:
            return None
        firsts = np.unique(self.rows, return_index=True)[1]
        differs = (full != full[firsts][self.rows]).any(axis=1)
        if differs.any():
            state = int(differs.argmax())
            twin, seen = form.states[int(firsts[self.rows[state]])], self.states[int(self.rows[state])]
            raise ProblemError(
                f"Player {player} sees both {twin!r} and {form.states[state]!r} as {seen!r}, but its legal "
                "actions differ there. Let observe show what they depend on."
            )
        return np.asarray(full[firsts])

    def lifted(self, policy: Policy, states: Labels) -> Policy:
        """A policy over views, as one over the game's own `states`."""
        weights = None if policy.weights is None else policy.weights[self.rows]
        return Policy(states, policy.actions, policy.choices[self.rows], weights)
