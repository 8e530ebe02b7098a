"""Models found by search, from functions that list each state's actions and each action's events."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.mdp.assembly import Event, assemble, numbers
from tabrl.problems.mdp.storage import ModelArrays
from tabrl.problems.spaces.labels import Labels, Listed, Range

MAX_ACTIONS = 1_000_000  # of one state
MAX_EVENTS = 10_000_000  # of one action


def from_events(
    start: Any,
    actions: Callable[[Any], Iterable[Hashable]],
    events: Callable[[Any, Any], Iterable[Event]],
    states: Iterable[Hashable] | Labels,
    max_states: int,
    about: dict[str, Any],
) -> ModelArrays:
    """A state that only endings lead to is terminal, and is never asked about. So is a listed state that
    has no action, if nothing leads there."""
    search = _Search(checks.count("max_states", max_states))
    for state in map(states.key, range(states.size)) if isinstance(states, Labels) else states:
        search.number(state)
    listed = len(search.states)
    chances = start if isinstance(start, Mapping) else {start: 1.0} if _hashable(start) else None
    if not chances:
        raise ProblemError(
            f"start must be a hashable state, or a dict of states and their probabilities, not {start!r}."
        )
    origins = [search.number(state) for state in chances]
    search.explore(origins, actions, events)
    entered = set(search.entered)
    # Listed states come last, so that one which only endings lead to is known to be terminal.
    ended = set(np.asarray(search.landing)[np.asarray(search.ends, bool)].tolist()) - entered
    search.explore([index for index in range(listed) if index not in ended], actions, events)

    if not search.actions:
        raise ProblemError(f"State {search.states[origins[0]]!r} has no legal action.")
    size = len(search.states)
    state_labels, place = (
        (states, np.arange(size))
        if isinstance(states, Labels) and size == listed
        else _labels(search.states, keep_order=listed > 0)
    )
    action_labels, column = _labels(list(search.actions), keep_order=False)
    checks.table_size(size, action_labels.size)
    landing, ends = place[np.asarray(search.landing)], np.asarray(search.ends, bool)
    pairs = place[np.asarray(search.pair_state)] * action_labels.size + column[np.asarray(search.pair_action)]
    outcome_pair = pairs.repeat(np.asarray(search.counts))
    order = outcome_pair.argsort(kind="stable")
    listings = np.bincount(pairs, minlength=size * action_labels.size).reshape(size, -1)
    if listings.max() > 1:
        state, action = np.unravel_index(listings.argmax(), listings.shape)
        raise ProblemError(
            f"State {state_labels[int(state)]!r} lists the action {action_labels[int(action)]!r} twice."
        )
    terminal = listings.sum(axis=1) == 0
    terminal[landing[~ends]] = terminal[place[origins]] = False  # `assemble` refuses these if they are stuck
    initial = np.zeros(size)
    initial[place[origins]] = numbers("start", list(chances.values()))
    return assemble(
        state_labels,
        action_labels,
        indptr=np.append(0, np.bincount(outcome_pair, minlength=listings.size).cumsum()),
        landing=landing[order],
        probability=np.asarray(search.probability)[order],
        reward=np.asarray(search.reward)[order],
        ends=ends[order],
        legal=listings > 0,
        terminal=terminal,
        start=initial,
        **about,
    )


def _hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _labels(values: list[Any], keep_order: bool) -> tuple[Labels, np.ndarray]:
    """Labels for the values, sorted if they are numbers or tuples of them, and each one's index there."""
    order = list(range(len(values)))
    parts = (part for value in values for part in (value if isinstance(value, tuple) else (value,)))
    alike = len({isinstance(value, tuple) for value in values}) == 1
    if not keep_order and alike and all(isinstance(part, int | float | np.number) for part in parts):
        order.sort(key=values.__getitem__)
    ordered = [values[index] for index in order]
    counting = all(type(value) is int and value - place == ordered[0] for place, value in enumerate(ordered))
    return Range(len(values), ordered[0]) if counting else Listed(ordered), np.argsort(order)


class _Search:
    """The states, pairs and outcomes found so far, in the order of finding."""

    def __init__(self, max_states: int) -> None:
        self.max_states = max_states
        self.states: list[Any] = []
        self.numbers: dict[Hashable, int] = {}
        self.actions: dict[Hashable, int] = {}
        self.entered: set[int] = set()
        self.pair_state, self.pair_action, self.counts = array("i"), array("i"), array("i")
        self.landing, self.probability, self.reward, self.ends = (
            array("i"),
            array("d"),
            array("d"),
            array("b"),
        )

    def number(self, state: Hashable) -> int:
        index = self.numbers.setdefault(state, len(self.states))
        if index == len(self.states):
            if index == self.max_states:
                raise ProblemError(
                    f"The search passed max_states={self.max_states:,} at state {state!r}. "
                    "Bound the states, or raise max_states."
                )
            self.states.append(state)
        return index

    def explore(self, roots: list[int], actions: Callable[..., Any], events: Callable[..., Any]) -> None:
        queue = [index for index in roots if index not in self.entered]
        self.entered.update(queue)
        for index in queue:  # which grows meanwhile
            state = self.states[index]
            for count, action in enumerate(_listing(actions(state), "actions", state)):
                if count == MAX_ACTIONS or not _hashable(action):
                    raise ProblemError(
                        f"State {state!r} needs at most {MAX_ACTIONS:,} hashable actions, not {action!r}."
                    )
                self.pair_state.append(index)
                self.pair_action.append(self.actions.setdefault(action, len(self.actions)))
                self._record(state, action, _listing(events(state, action), "events", state, action), queue)
            checks.table_size(len(self.states), len(self.actions))

    def _record(self, state: Any, action: Any, events: Iterable[Event], queue: list[int]) -> None:
        before = len(self.landing)
        for count, event in enumerate(events):
            if count == MAX_EVENTS:
                raise ProblemError(f"State {state!r}, action {action!r} has more than {MAX_EVENTS:,} events.")
            try:
                probability, target, reward, ends = event
                if probability == 0:
                    continue
                self.probability.append(probability)
                self.reward.append(reward)
                self.ends.append(bool(ends))
                index = self.numbers.get(target)
            except (TypeError, ValueError, OverflowError) as error:
                raise ProblemError(
                    f"State {state!r}, action {action!r} gave the event {event!r}. An event is "
                    f"(probability, hashable next state, reward, terminated): {error}."
                ) from error
            index = self.number(target) if index is None else index
            self.landing.append(index)
            if not ends and index not in self.entered:
                self.entered.add(index)
                queue.append(index)
        self.counts.append(len(self.landing) - before)


def _listing(given: Any, function: str, *arguments: Any) -> Any:
    try:
        return iter(given)
    except TypeError:
        call = f"{function}({', '.join(map(repr, arguments))})"
        raise ProblemError(f"{call} must list its {function}, but it returned {given!r}.") from None
