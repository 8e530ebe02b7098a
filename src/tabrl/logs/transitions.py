"""`read_model`: from a table of outcomes and their probabilities to an `MDP`."""

from typing import Any, Literal

import numpy as np

from tabrl.errors import LogError, SettingError
from tabrl.logs import screening
from tabrl.logs.roles import all_columns, column_roles, labelled, rewards, text_columns
from tabrl.problems.mdp.assembly import BELOW_ZERO, SUM_TOLERANCE, assemble
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Labels
from tabrl.tables import cells, numerals
from tabrl.tables.codes import factorize
from tabrl.tables.sources import read_table
from tabrl.tables.table import Conventions, Names, listed

_LISTED = 20  # endings


def read_model(
    source: object,
    *,
    state: Names = "state",
    action: Names = "action",
    next_state: Names = "next_state",
    probability: str = "probability",
    reward: str | None = None,
    cost: str | None = None,
    done: str | None = None,
    start: Any = None,
    keep: Names = None,
    text: Names = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> MDP:
    """Read a model from a table with a row for each outcome of each state and action.

    Parameters
    ----------
    source : path, data frame or dict of columns
        As for `read_log`.
    state, action, next_state : str or list of str
        The columns of the situation, the decision, and the situation afterwards.
    probability : str
        The column of each outcome's probability, written as 0.25, 25% or 1/4.
    reward, cost : str, optional
        The column of what the outcome earns, by default "reward", or else of what it costs.
    done : str, optional
        The column that says whether the outcome ends the episode; by default "done", if there is one. Without
        it, a next state that has no rows of its own is an ending, and the model's name lists those.
    start : state, optional
        Where episodes begin. By default, in any state that is not terminal.
    keep, text, decimal, encoding, sheet : optional
        How cells are read, as for `read_log`.

    Returns
    -------
    MDP

    Examples
    --------
    >>> rows = {"state": ["in"] * 3, "action": ["stay", "stay", "quit"], "next_state": ["in", "out", "out"]}
    >>> dice = tabrl.read_model(rows | {"probability": ["2/3", "1/3", "1"], "reward": [4, 4, 10]})
    >>> dice.name
    "the data frame (inferred ending: 'out')"
    >>> tabrl.solve(dice, gamma=1).policy("in")
    'stay'
    """
    roles = column_roles(
        state=state, action=action, next_state=next_state, probability=probability,
        reward=reward or (None if cost else "reward"), cost=cost, done=done or "done",
    )  # fmt: skip
    if not {"state", "action", "next_state", "probability"} <= roles.keys():
        raise SettingError("A model needs columns for state, action, next_state, probability and reward.")
    conventions = Conventions(encoding, sheet, decimal, None, text_columns(text, roles), listed("keep", keep))
    table = read_table(source, all_columns(roles), [] if done else ["done"], conventions)
    screening.refuse_totals(table, paid := rewards(table, roles))
    chances = numerals.numbers(table, probability, fractions=True)
    coded_states = labelled(table, roles["state"], {}, roles["next_state"])
    coded_actions = labelled(table, roles["action"], {})
    states, actions = coded_states.labels(), coded_actions.labels()
    origin, landing = np.split(coded_states.codes, 2)
    pairs, pair = factorize(origin.astype(np.int64) * actions.size + coded_actions.codes)
    terminal = np.bincount(origin, minlength=states.size) == 0

    flagged = roles["done"][0] in table.columns
    ends = cells.flags(table, roles["done"][0]) if flagged else terminal[landing] & (landing >= 0)
    if (lost := ((landing < 0) | terminal[landing]) & ~ends).any():
        fault = "this is no state with rows of its own, and no done column says that the episode ends here."
        raise table.fault(int(lost.argmax()), roles["next_state"][0], fault)
    if (bad := chances < BELOW_ZERO).any():
        raise table.fault(int(bad.argmax()), probability, "a probability cannot be negative.")
    totals = np.bincount(pair, chances)[pair]
    if (bad := abs(totals - 1) > SUM_TOLERANCE).any():
        row = int(bad.argmax())
        whose = f"state {states[origin[row]]!r}, action {actions[coded_actions.codes[row]]!r}"
        raise table.fault(row, probability, f"the probabilities of {whose} sum to {totals[row]:.9g}, not 1.")
    if isinstance(start, str) and len(states.parts) > 1:  # as the command gives it
        start = start.split(",")
    if start is not None and states.find(start) < 0:
        raise LogError(f"{table.name} has no state {start!r} to start in: the states are {states}.")

    order = np.argsort(pair, kind="stable")
    checked = assemble(
        states,
        actions,
        pairs=np.divmod(pairs, actions.size),
        indptr=np.concatenate([[0], np.cumsum(np.bincount(pair))]),
        landing=np.where(landing < 0, origin, landing)[order],
        probability=chances[order],
        reward=paid[order],
        ends=ends[order],
        terminal=terminal,
        start=None if start is None else np.arange(states.size) == states.find(start),
        name=table.name + ("" if flagged else _inferred(states, np.flatnonzero(terminal))),
    )
    return MDP.of(checked)


def _inferred(states: Labels, endings: np.ndarray) -> str:
    """A misspelt state is taken for an ending too, so whatever shows the model's name shows these."""
    if not len(endings):
        return ""
    more = f" and {len(endings) - _LISTED:,} more" if len(endings) > _LISTED else ""
    shown = ", ".join(repr(states[ending]) for ending in endings[:_LISTED])
    return f" (inferred ending{'s' * (len(endings) > 1)}: {shown}{more})"
