"""A policy as a table with a row for each state, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabrl.errors import PolicyError
from tabrl.problems.spaces.columns import Combinations
from tabrl.problems.spaces.labels import Labels
from tabrl.results.fitted_policy import FittedPolicy, Origin
from tabrl.results.policy import Policy

if TYPE_CHECKING:
    from tabrl.tables.table import Table

ORIGIN, _PROBABILITY = "fitted_to", "probability_"


def probability_names(actions: Labels) -> list[str]:
    """The heading of each action's column."""
    labels = (
        label if isinstance(label, tuple) else (label,) for label in map(actions.key, range(actions.size))
    )
    return [_PROBABILITY + "_".join(str(part).removesuffix(".0") for part in label) for label in labels]


def read_policy(source: object, states: Labels, actions: Labels) -> Policy:
    """Each row has a state's columns and an action's, and perhaps a probability for every action.

    Rows for other states are passed over. A state with no row, or no action in it, has no answer.
    """
    from tabrl.tables.cases import matched
    from tabrl.tables.sources import read_table

    by_state, by_action = Combinations.of(states), Combinations.of(actions, "action")
    optional = by_state.names * (states.size == 1)
    table = read_table(source, [*by_state.names, *by_action.names], optional, whole=True)
    assert table.whole is not None

    def indices(labels: Combinations) -> np.ndarray:
        absent = np.zeros(len(table), np.int32)
        codes = [matched(table, part) if part.name in table.columns else absent for part in labels.parts]
        return labels.indices(np.column_stack(codes))

    state, action = indices(by_state), indices(by_action)
    rows, name = np.flatnonzero(state >= 0), by_action.names[0]
    if not len(rows):
        raise PolicyError(f"No row of {table.name} is for one of the states {states}.")
    order = rows[np.argsort(state[rows], kind="stable")]
    if (again := np.diff(state[order]) == 0).any():
        raise table.fault(order[again.argmax() + 1], name, "this state already has a row. Keep one.")
    written = (table[name].cast(str).str.strip_chars().fill_null("") != "").to_numpy()
    if (unknown := written & (action < 0) & (state >= 0)).any():
        raise table.fault(int(unknown.argmax()), name, f"this is not one of the actions {actions}.")

    chances = _probabilities(table, actions)
    mixed, named = chances.any(axis=1), chances[np.arange(len(table)), action]
    if (conflict := mixed & (action >= 0) & (named < chances.max(axis=1) - 1e-9)).any():
        remedy = "To take it always, clear the row's probabilities."
        raise table.fault(int(conflict.argmax()), name, f"this is not the row's likeliest action. {remedy}")
    chances[~mixed, action[~mixed]] = action[~mixed] >= 0
    weights = np.zeros((states.size, actions.size))
    weights[state[rows]] = chances[rows]
    policy = Policy(states, actions, weights=weights)
    if ORIGIN not in table.whole.columns:
        return policy
    return FittedPolicy(policy, Origin(str(table.whole[ORIGIN][0])), {})


def _probabilities(table: Table, actions: Labels) -> np.ndarray:
    from tabrl.tables.numerals import numbers_or_nan

    assert table.whole is not None
    places = {name: place for place, name in enumerate(probability_names(actions))}
    chances = np.zeros((len(table), actions.size))
    for column in table.whole:
        if column.name.startswith(_PROBABILITY) and column.name not in table.columns:
            table.columns[column.name] = column
            values = np.nan_to_num(numbers_or_nan(table, column.name, column))
            if column.name in places:
                chances[:, places[column.name]] = values
            elif values.any():
                raise table.fault(int(values.argmax()), column.name, f"the actions here are {actions}.")
    return chances
