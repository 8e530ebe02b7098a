"""`read_log`: from a table of past decisions to a `Log`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError, suggestion
from tabrl.logs.episodes import Rows
from tabrl.logs.log import Log
from tabrl.problems.spaces.labels import Labels, Range
from tabrl.tables import cells, codes
from tabrl.tables.sources import read_sheet
from tabrl.tables.table import Sheet, Wanted

Names = str | Sequence[str] | None

_LABELS = ("state", "action", "next_state", "episode", "cluster")


def read_log(
    source: Any,
    *,
    reward: str,
    state: Names = None,
    action: Names = None,
    next_state: Names = None,
    episode: Names = None,
    time: str | None = None,
    done: str | None = None,
    ends: str | None = None,
    propensity: str | None = None,
    cluster: Names = None,
    bins: codes.Bins | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Log:
    """Read CSV or TSV (also .gz), Parquet, a workbook, a Polars or pandas frame, or a dict of columns.

    The arguments up to `propensity` name columns. Leave out `state` for a bandit, and `action` for prediction
    alone. Without `next_state`, it is that of the episode's next row, in order of `time`. Without `done`,
    `ends` must say whether last rows are true endings ("terminal") or the record just stops ("cutoff").
    `bins` maps a numeric state or action column to a number of equally filled bins, or to their edges.
    `time_format`, `decimal` and `sheet` are needed only where the file is ambiguous.
    """
    roles = column_roles(
        state=state, action=action, next_state=next_state, episode=episode,
        reward=reward, time=time, done=done, propensity=propensity, cluster=cluster,
    )  # fmt: skip
    if ends is not None:
        checks.choice("ends", ends, ("terminal", "cutoff"))
    elif done is None:
        raise SettingError(
            "Say how the episodes end, because it changes the answer: name a done column, or give ends as "
            "'terminal' (nothing more could happen after a last row) or 'cutoff' (the record just stops)."
        )
    bins = _checked_bins(bins, roles["state"] + roles["action"])
    table = read_sheet(source, wanted_columns(roles, bins), encoding=encoding, decimal=decimal, sheet=sheet)
    steps, states, actions = _coded(table, roles, bins, time_format)
    steps.sort()
    successor, first = steps.link(ends == "terminal")
    states_met, state_codes, successor = _without_endings(states, steps.state, successor)
    return Log(
        table.name,
        states_met,
        actions,
        state_codes,
        steps.action,
        successor,
        steps.reward,
        first,
        steps.propensity,
        cluster=steps.cluster,
        time=steps.time,
        raw={
            table.titles[name]: cells.numbers(table, name)[
                slice(None) if steps.origin is None else steps.origin
            ]
            for name in roles["state"]
            if bins.get(name) is not None
        },
    )


def column_roles(**given: Names) -> dict[str, list[str]]:
    """The names of each role's columns."""
    roles = {}
    for role, names in given.items():
        listed = [] if names is None else list(names) if isinstance(names, list | tuple) else [names]
        several = role in _LABELS
        if not all(isinstance(name, str) for name in listed) or len(set(listed)) < len(listed):
            raise SettingError(
                f"{role} must be a column's name{' or a list of them' * several}, not {names!r}."
            )
        if (len(listed) > 1 and not several) or (role == "reward" and not listed):
            raise SettingError(f"{role} must be the name of one column, not {names!r}.")
        roles[role] = [str(name) for name in listed]
    if roles["next_state"] and len(roles["next_state"]) != len(roles["state"]):
        raise SettingError("next_state needs as many columns as state, in the same order.")
    return roles


def wanted_columns(roles: dict[str, list[str]], bins: codes.Bins) -> Wanted:
    labels = {name for role in _LABELS for name in roles.get(role, []) if bins.get(name) is None}
    return {name: "label" if name in labels else "value" for names in roles.values() for name in names}


def _checked_bins(bins: Any, columns: list[str]) -> codes.Bins:
    if bins is not None and not isinstance(bins, Mapping):
        raise SettingError(f"bins must map columns to numbers of bins or lists of edges, not {bins!r}.")
    for name in bins or {}:
        if name not in columns:
            raise SettingError(
                f"bins names {name!r}, which is no state or action.{suggestion(name, columns)}"
            )
    return bins or {}


def _coded(
    table: Sheet, roles: dict[str, list[str]], bins: codes.Bins, time_format: str | None
) -> tuple[Rows, codes.Coded | None, Labels]:
    names = {role: columns[0] for role, columns in roles.items() if columns}
    rows = len(table)
    reward = cells.numbers(table, names["reward"])
    codes.refuse_totals(table, reward)
    steps = Rows(table, names, np.zeros(rows, np.int32), np.zeros(rows, np.int32), reward)
    states, actions = None, None
    if "state" in names:
        states = codes.code(table, roles["state"], bins, roles["next_state"])
        codes.refuse_continuous(table, roles["state"], states, bins)
        steps.state = states.codes[:rows]
        steps.next_state = states.codes[rows:] if "next_state" in names else None
    if "action" in names:
        actions = codes.code(table, roles["action"], bins)
        codes.refuse_continuous(table, roles["action"], actions, bins)
        steps.action = actions.codes
    if "episode" in names:
        steps.episode = codes.code(table, roles["episode"], {}).codes
    if "cluster" in names:
        steps.cluster = codes.code(table, roles["cluster"], {}).codes
    if "time" in names:
        steps.time = cells.moments(table, names["time"], time_format)
    if "done" in names:
        steps.done = cells.flags(table, names["done"])
    if "propensity" in names:
        steps.propensity = cells.numbers(table, names["propensity"])
        if (bad := (steps.propensity <= 0) | (steps.propensity > 1)).any():
            raise table.fault(int(bad.argmax()), names["propensity"], "this must be above 0 and at most 1.")
    return steps, states, Range(1) if actions is None else actions.labels()


def _without_endings(
    states: codes.Coded | None, state: np.ndarray, successor: np.ndarray
) -> tuple[Labels, np.ndarray, np.ndarray]:
    """Leave out empty bins, and the labels that only name where an episode ended."""
    if states is None:
        return Range(1), state, successor
    met = np.zeros(states.values.height + 2, bool)  # the last two places take END and UNSEEN
    met[state] = True
    if not met[:-2].all():
        met[successor] = True
        places = np.append(np.cumsum(met[:-2]) - 1, [-2, -1]).astype(np.int32)
        state, successor = places[state], places[successor]
    return codes.Coded(state, states.values.filter(met[:-2]), states.edges).labels(), state, successor
