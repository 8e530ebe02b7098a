"""`read_model`: from a table of outcomes and their probabilities to an `MDP`."""

from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import LogError, SettingError
from tabrl.logs.reader import Names, column_roles, wanted_columns
from tabrl.problems.mdp.assembly import SUM_TOLERANCE, assemble
from tabrl.problems.mdp.model import MDP
from tabrl.tables import cells, codes
from tabrl.tables.sources import read_sheet


def read_model(
    source: Any,
    *,
    state: Names = "state",
    action: Names = "action",
    next_state: Names = "next_state",
    probability: str = "probability",
    reward: str = "reward",
    done: str | None = None,
    start: Any = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> MDP:
    """Read a row for each outcome of each state and action, from anything that `read_log` reads.

    An outcome ends the episode where the `done` column says so (by default the one called "done", if there is
    one), or where its next state has no rows of its own. With a `done` column, the two must agree. Episodes
    begin in the state `start`, or else in any that is not terminal.
    """
    roles = column_roles(
        state=state, action=action, next_state=next_state, probability=probability, reward=reward,
        done=done or "done",
    )  # fmt: skip
    if not all(roles.values()):
        raise SettingError("A model needs columns for state, action, next_state, probability and reward.")
    optional = [] if done else ["done"]
    table = read_sheet(
        source, wanted_columns(roles, {}), optional, encoding=encoding, decimal=decimal, sheet=sheet
    )
    rewards, chances = cells.numbers(table, reward), cells.numbers(table, probability)
    codes.refuse_totals(table, rewards)
    coded_states = codes.code(table, roles["state"], {}, roles["next_state"])
    coded_actions = codes.code(table, roles["action"], {})
    states, actions = coded_states.labels(), coded_actions.labels()
    checks.table_size(states.size, actions.size)
    origin, landing = np.split(coded_states.codes, 2)
    pair = origin.astype(np.int64) * actions.size + coded_actions.codes
    sizes = np.bincount(pair, minlength=states.size * actions.size)
    legal = sizes.reshape(states.size, -1) > 0
    terminal = np.bincount(origin, minlength=states.size) == 0

    flagged = roles["done"][0] in table.columns
    ends = cells.flags(table, roles["done"][0]) if flagged else terminal[landing] & (landing >= 0)
    if (lost := ((landing < 0) | terminal[landing]) & ~ends).any():
        fault = "this is no state with rows of its own, and no done column says that the episode ends here."
        raise table.fault(int(lost.argmax()), roles["next_state"][0], fault)
    totals = np.bincount(pair, chances)[pair]
    if (bad := chances < 0).any():
        raise table.fault(int(bad.argmax()), probability, "a probability cannot be negative.")
    if (bad := abs(totals - 1) > SUM_TOLERANCE).any():
        row = int(bad.argmax())
        whose = f"state {states[origin[row]]!r}, action {actions[coded_actions.codes[row]]!r}"
        raise table.fault(row, probability, f"the probabilities of {whose} sum to {totals[row]:.9g}, not 1.")
    if start is not None and states.find(start) < 0:
        raise LogError(f"{table.name} has no state {start!r} to start in: the states are {states}.")

    order = np.argsort(pair, kind="stable")
    checked = assemble(
        states,
        actions,
        indptr=np.concatenate([[0], np.cumsum(sizes)]),
        landing=np.where(landing < 0, origin, landing)[order],
        probability=chances[order],
        reward=rewards[order],
        ends=ends[order],
        legal=legal,
        terminal=terminal,
        start=None if start is None else np.arange(states.size) == states.find(start),
        name=table.name,
    )
    return MDP.of(checked)
