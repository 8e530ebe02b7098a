"""Models found by search, from functions that list each state's actions and each action's events."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.mdp.assembly import assemble, numbers
from tabrl.problems.mdp.search import Actions, Events, PythonSearch, Search, is_hashable, too_many_states
from tabrl.problems.mdp.storage import ModelArrays
from tabrl.problems.spaces.labels import Labels, Listed, Range


def from_events(
    start: object,
    actions: Actions,
    events: Events,
    states: Iterable[Hashable] | Labels,
    max_states: int,
    about: dict[str, Any],
    compile: bool = False,
    merges: bool = True,
) -> ModelArrays:
    """A state that only endings lead to is terminal, and is never asked about. So is a listed state that
    has no action, if nothing leads there."""
    chances = start if isinstance(start, Mapping) else {start: 1.0} if is_hashable(start) else None
    if not chances:
        raise ProblemError(
            f"start must be a hashable state, or a dict of states and their probabilities, not {start!r}."
        )
    max_states, known = checks.count("max_states", max_states), dict[Hashable, int]()

    def number(state: Hashable) -> int:
        if known.setdefault(state, len(known)) == max_states:
            raise too_many_states(max_states, state)
        return known[state]

    for state in map(states.key, range(states.size)) if isinstance(states, Labels) else states:
        number(state)
    listed, origins = len(known), [number(state) for state in chances]
    if compile:
        from tabrl.problems.mdp.compiled_search import CompiledSearch

        search: Search = CompiledSearch(list(known), actions, events, max_states, origins)
    else:
        search = PythonSearch(list(known), actions, events, max_states, merges)
    search.explore(origins)
    if listed:  # these come last, so that one which only endings lead to is known to be terminal
        search.explore(np.flatnonzero(~search.arrivals()[0][:listed]).tolist())

    found, offered = search.labels()
    if not offered:
        raise ProblemError(f"State {found[origins[0]]!r} has no legal action.")
    state_labels, place = (
        (states, np.arange(listed, dtype=np.int32))
        if isinstance(states, Labels) and len(found) == listed
        else _labels(found, keep_order=listed > 0)
    )
    action_labels, column = _labels(offered, keep_order=False)
    terminal, initial = np.empty(len(found), bool), np.zeros(len(found))
    terminal[place] = ~search.arrivals()[1]
    rows = search.rows(place, column)
    terminal[rows.pairs[0]] = terminal[place[origins]] = False  # `assemble` refuses those that are stuck
    initial[place[origins]] = numbers("start", list(chances.values()))
    given = states if isinstance(states, Labels) else found[:listed]
    rebuild = partial(from_events, start, actions, events, given, max_states, about, False)
    model = assemble(
        state_labels, action_labels, **rows._asdict(), terminal=terminal, start=initial, copy=False, **about
    )
    return replace(model, rebuild=rebuild)


def _labels(values: list[Any], keep_order: bool) -> tuple[Labels, np.ndarray]:
    """Labels for the values, sorted if they are numbers or tuples of them, and each one's index there."""
    order, kinds = list(range(len(values))), set(map(type, values))
    if all(issubclass(kind, tuple) for kind in kinds):
        kinds = set(map(type, chain.from_iterable(values)))
    if not keep_order and all(issubclass(kind, int | float | np.number) for kind in kinds):
        order.sort(key=values.__getitem__)
    ordered = [values[index] for index in order]
    counting = all(type(value) is int and value - place == ordered[0] for place, value in enumerate(ordered))
    return Range(len(values), ordered[0]) if counting else Listed(ordered), np.argsort(order).astype(np.int32)
