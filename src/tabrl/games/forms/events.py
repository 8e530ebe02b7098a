"""A game with known probabilities, kept as one model over joint actions.

That model's reward is not an amount, but the row of `payoffs` that holds every player's. Row 0 pays nothing.
So the search, the checks and the sampling of a model for one learner all serve a game as they are.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from tabrl import archive, checks
from tabrl.errors import ProblemError
from tabrl.games.forms.callables import Function, for_each, of_state
from tabrl.games.forms.form import IDLE, Form, GameConnection, Outcomes, ranges
from tabrl.problems.connection import Connection, Request
from tabrl.problems.mdp.assembly import assemble
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.problems.spaces.labels import Labels, Listed, Range

GameEvent = tuple[float, Hashable, Sequence[float], bool]  # probability, next state, rewards, terminated


class EventsForm(Form):
    """With turns, the players share one list of actions, and the model's action is the mover's."""

    def __init__(
        self, joint: MDP, payoffs: np.ndarray, actions: Sequence[Labels], movers: np.ndarray | None
    ) -> None:
        self.joint, self.payoffs, self.actions, self._movers = joint, payoffs, actions, movers
        self.states, self.counts = joint.states, tuple(own.size for own in actions)

    @cached_property
    def endless(self) -> bool:  # type: ignore[override]
        from tabrl.problems.mdp.sampling import is_endless

        return is_endless(self.joint)

    @property
    def movers(self) -> np.ndarray | None:
        return self._movers

    def allowed(self, player: int) -> np.ndarray:
        return self._allowed[player]

    @cached_property
    def _allowed(self) -> list[np.ndarray]:
        legal, seats = self.joint.legal & ~self.joint.terminal[:, None], range(self.players)
        if self._movers is not None:
            return [legal & (self._movers == player)[:, None] for player in seats]
        legal = legal.reshape(-1, *self.counts)
        return [np.asarray(legal.any(axis=tuple(1 + k for k in seats if k != player))) for player in seats]

    def start(self) -> np.ndarray:
        return self.joint.start

    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        joint, together = self.joint, self._movers is None
        pairs = joint.pair_of(
            states, np.ravel_multi_index(tuple(actions.T), self.counts) if together else actions.max(axis=1)
        )
        row, places = ranges(joint.indptr, pairs)
        stored = _stored(joint)
        rewards = self.payoffs[stored["reward"][places].astype(np.intp)]
        landing, ends = (
            stored["landing"][places].astype(np.int64),
            joint.successor[places] == joint.states.size,
        )
        return Outcomes(row, landing, joint.probability[places], rewards, ends)

    def connect(self, request: Request) -> Connection:
        from tabrl.kernels.learning.games import Tabled
        from tabrl.problems.mdp.sampling import table_of

        table = table_of(self.joint, request.exploring_starts)
        return GameConnection(Tabled(table, self.payoffs, self.counts, self._movers is not None), self)

    def sources(self) -> dict[str, object]:
        return {"events": self.to_saved()}

    def to_saved(self) -> tuple[archive.Header, archive.Arrays]:
        joint, actions = self.joint, [own.to_json() for own in self.actions]
        arrays = _stored(joint) | {"ends": joint.successor == joint.states.size, "payoffs": self.payoffs}
        arrays |= {"pair_state": joint.pair_state, "pair_action": joint.pair_action}
        arrays |= {} if self._movers is None else {"movers": self._movers}
        return {"form": "events", "states": self.states.to_json(), "actions": actions}, arrays

    @classmethod
    def from_saved(cls, header: archive.Header, arrays: archive.Arrays) -> EventsForm:
        states, actions = labels_from_json(header["states"]), list(map(labels_from_json, header["actions"]))
        payoffs, movers = np.ascontiguousarray(arrays["payoffs"], float), arrays.get("movers")
        fits = payoffs.shape[1:] == (len(actions),) and np.isfinite(payoffs).all() and not payoffs[0].any()
        fits = fits and np.isin(arrays["reward"], np.arange(len(payoffs))).all()
        if movers is not None:
            movers = movers.astype(np.int32)
            fits = fits and movers.shape == (states.size,) and all(own == actions[0] for own in actions)
            fits = fits and np.isin(movers[~arrays["terminal"]], np.arange(len(actions))).all()
        if not fits:
            raise ProblemError("the game's arrays do not fit together")
        form = cls(_joint(states, actions, movers is not None, arrays), payoffs, actions, movers)
        if movers is None:  # the loop may combine any of the players' legal actions
            combinations = np.prod([form.allowed(seat).sum(axis=1) for seat in range(form.players)], axis=0)
            if (combinations != np.diff(form.joint.state_indptr))[~form.joint.terminal].any():
                raise ProblemError("some of the game's joint actions are missing")
        return form


def _stored(joint: MDP) -> archive.Arrays:
    """The arrays that `assemble` takes as they are."""
    assert joint.outcome_reward is not None
    return {
        "indptr": joint.indptr,
        "landing": joint.successor if joint.landing is None else joint.landing,
        "probability": joint.probability,
        "reward": joint.outcome_reward,
        "terminal": joint.terminal,
        "start": joint.start,
    }


def _joint(states: Labels, actions: Sequence[Labels], turns: bool, arrays: archive.Arrays) -> MDP:
    width = actions[0].size if turns else math.prod(own.size for own in actions)
    checks.table_size(states.size, width)
    names = ("indptr", "landing", "probability", "reward", "ends", "terminal", "start")
    given: dict[str, Any] = {name: arrays[name] for name in names}
    return MDP.of(
        assemble(states, Range(width), pairs=(arrays["pair_state"], arrays["pair_action"]), **given)
    )


def from_events(
    start: object,
    actions: Function | list[Function],
    events: Callable[[Any, Any], Iterable[GameEvent]],
    players: int,
    turn: Function | None,
    max_states: int,
) -> EventsForm:
    search = _Search(actions, events, players, turn)
    found = MDP.from_events(start, search.actions, search.events, max_states=max_states)
    movers = None
    if turn is None:
        joints = list(found.actions)
        labels = [_labels(list(dict.fromkeys(own))) for own in zip(*joints, strict=True)]
        checks.table_size(found.states.size, math.prod(own.size for own in labels))
        places = [[own.find(joint[seat]) for joint in joints] for seat, own in enumerate(labels)]
        columns = np.ravel_multi_index(tuple(places), [own.size for own in labels])
    else:
        labels, columns = [found.actions] * players, np.arange(found.actions.size)
        movers = np.array([search.movers.get(state, IDLE) for state in found.states], np.int32)
    arrays = _stored(found) | {"ends": found.successor == found.states.size}
    arrays |= {"pair_state": found.pair_state, "pair_action": columns[found.pair_action]}
    joint = _joint(found.states, labels, turn is not None, arrays)
    return EventsForm(joint, np.array(list(search.payoffs), float), labels, movers)


def _labels(values: list[Any]) -> Labels:
    """In the order met, unless they are numbers."""
    if not all(isinstance(value, Real) for value in values):
        return Listed(values)
    numbers = sorted(values)
    return Range(len(values)) if numbers == list(range(len(values))) else Listed(numbers)


class _Search:
    """The user's functions, as those of a model over joint actions."""

    def __init__(
        self, actions: Function | list[Function], events: Function, players: int, turn: Function | None
    ) -> None:
        listed = enumerate(for_each("actions", actions, players))
        self._actions = [of_state("actions", own, player) for player, own in listed]
        self._events, self._players, self._turn = events, Range(players), turn
        self.movers: dict[Hashable, int] = {}
        self.payoffs: dict[tuple[float, ...], int] = {(0.0,) * players: 0}

    def actions(self, state: Hashable) -> Iterable[Hashable]:
        if self._turn is None:
            return product(*(self._legal(state, player) for player in self._players))
        self.movers[state] = mover = self._players.find(self._turn(state))
        if mover < 0:
            raise ProblemError(
                f"turn({state!r}) gave {self._turn(state)!r}, but the players are {self._players}."
            )
        return self._legal(state, mover)

    def _legal(self, state: Hashable, player: int) -> Iterable[Hashable]:
        legal = self._actions[player](state)
        if not isinstance(legal, Iterable):
            raise ProblemError(f"actions({state!r}) must list the actions, but it returned {legal!r}.")
        # A list or a range is no action, so these are the players' own lists.
        nested = isinstance(legal, list | tuple) and len(legal) == self._players.size
        if nested and all(isinstance(own, list | range) for own in legal):
            return list(list(legal)[player])
        return legal

    def events(self, state: Hashable, action: Hashable) -> Iterator[tuple[float, Hashable, float, bool]]:
        listed = self._events(state, action)
        for event in listed if isinstance(listed, Iterable) else [listed]:
            try:
                probability, target, rewards, ends = event
                paid = tuple(map(float, rewards))
                if len(paid) != self._players.size or not all(map(math.isfinite, paid)):
                    raise ValueError
            except (TypeError, ValueError):
                raise ProblemError(
                    f"State {state!r}, action {action!r} gave the event {event!r}. An event is (probability, "
                    f"next state, rewards, terminated), with {self._players.size} finite rewards in a tuple."
                ) from None
            yield probability, target, self.payoffs.setdefault(paid, len(self.payoffs)), ends
