"""`read_log`: from a table of past decisions to a `Log`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.logs import screening
from tabrl.logs.datasets import Dataset, read_dataset
from tabrl.logs.episodes import Rows
from tabrl.logs.log import Log
from tabrl.logs.roles import (
    BinsByColumn,
    Roles,
    all_columns,
    checked_bins,
    column_roles,
    labelled,
    rewards,
    text_columns,
)
from tabrl.logs.steps import END, UNSEEN
from tabrl.problems.spaces.labels import Labels, Range
from tabrl.tables import cells, numerals, times
from tabrl.tables.categories import identifiers
from tabrl.tables.codes import Combined, combined, factorize, occurring
from tabrl.tables.sources import read_table
from tabrl.tables.table import Conventions, Names, Table, folded, listed

_CUT_OFF_TITLES = ("timeouts", "timeout", "truncated", "truncations")


def read_log(
    source: object,
    *,
    reward: str | None = None,
    cost: str | None = None,
    state: Names = None,
    action: Names = None,
    next_state: Names = None,
    episode: Names = None,
    time: Names = None,
    done: str | None = None,
    truncated: str | None = None,
    ends: Literal["terminal", "cutoff"] | None = None,
    propensity: str | None = None,
    cluster: Names = None,
    bins: Mapping[str, int | Sequence[float] | np.ndarray | None] | None = None,
    missing: Literal["refuse", "drop"] = "refuse",
    keep: Names = None,
    text: Names = None,
    time_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Log:
    """Read a table of past decisions, with a row for each step.

    Parameters
    ----------
    source : path, data frame, dict of columns or Minari dataset
        A file is CSV or TSV (also .gz), Parquet, Arrow, JSON Lines or a workbook. A Minari dataset, which
        may also be given as its folder or as "minari:ID", names its own columns.
    reward, cost : str
        The column of what each step earned, or else of what it cost. A cost is a negative reward.
    state, action : str or list of str, optional
        The columns of the situation and of the decision. Leave out `state` for a bandit, and `action` for
        prediction alone.
    next_state : str or list of str, optional
        The situation afterwards. By default it is the state of the episode's next row.
    episode : str or list of str, optional
        What the rows of one history share. Without it, an episode stops at a row that is done or truncated,
        or whose `next_state` is not the next row's state.
    time : str or list of str, optional
        Numbers or dates that rise through an episode, the coarsest first. By default, the table's order.
    done : str, optional
        The column that says whether the episode truly ended with this step.
    truncated : str, optional
        The column that says whether the record stops here, although more could have happened.
    ends : {"terminal", "cutoff"}, optional
        Whether last rows are true endings or the record just stops, where no column says so.
    propensity : str, optional
        The column of the probability with which each action was taken.
    cluster : str or list of str, optional
        What rows share that are not independent, such as their store, patient or user.
    bins : dict, optional
        For a numeric column of the state or action: a number of equally filled bins, or their edges, or
        None to keep every value.
    missing : {"refuse", "drop"}
        What to do with a row that lacks a value. Dropping it cuts its episode off there.
    keep : str or list of str, optional
        Real labels that look like a missing value or a slip, such as "NA" for North America.
    text : str or list of str, optional
        Columns whose labels stay as they are written, so that 1.10 is not 1.1.
    time_format : str, optional
        How dates are written, such as "%d/%m/%Y", or "number". Needed only where that is in doubt.
    decimal : {".", ","}, optional
        The decimal mark. Needed only where that is in doubt.
    encoding : str
        That of a text file.
    sheet : str, optional
        The sheet of a workbook, where several have the columns.

    Returns
    -------
    Log
        The steps in order of episode and time, for `fit`, `evaluate`, `compare` and `predict`.

    Examples
    --------
    >>> sales = {"shop": ["a", "a", "b"], "price": [5, 8, 5], "paid": ["$10.00", "$0", "$5.00"]}
    >>> log = tabrl.read_log(sales, action="price", reward="paid", cluster="shop", ends="terminal")
    >>> log.reward.tolist(), list(log.actions)
    ([10.0, 0.0, 5.0], [5, 8])
    """
    given = {
        "state": state, "action": action, "next_state": next_state, "episode": episode, "cluster": cluster,
        "reward": reward, "cost": cost, "time": time, "done": done, "truncated": truncated,
        "propensity": propensity,
    }  # fmt: skip
    if (dataset := read_dataset(source)) is not None:
        source, given, ends = dataset.columns, _dataset_roles(dataset, given), ends or "terminal"
    roles = column_roles(**given)
    binning, ending = checked_bins(bins, roles), _how_episodes_end(ends, roles)
    conventions = Conventions(
        encoding, sheet, decimal, time_format, text_columns(text, roles), listed("keep", keep), missing
    )
    named = all_columns(roles)
    unnamed = [] if {"episode", "truncated"} & roles.keys() else _CUT_OFF_TITLES
    suspects = [title for title in unnamed if title not in map(folded, named)]
    table = read_table(source, named + suspects, suspects, conventions)
    if dataset is not None:
        table.name = dataset.name
    return _log(table, roles, binning, ending)


def _dataset_roles(dataset: Dataset, given: Mapping[str, Names]) -> dict[str, Names]:
    state = listed("state", given["state"]) or list(dataset.following)
    own: dict[str, Names] = {
        "state": state,
        "next_state": [dataset.following.get(name, name) for name in state],
        "action": dataset.action,
        "episode": "episode",
        "reward": None if given["cost"] else "reward",
        "done": "terminated",
        "truncated": "truncated",
    }
    return own | {role: names for role, names in given.items() if names is not None}


def _how_episodes_end(ends: str | None, roles: Roles) -> str | None:
    if ends is not None:
        return checks.choice("ends", ends, ("terminal", "cutoff"))
    if "done" in roles:
        return None
    if "truncated" in roles:  # then any other last row is an ending, if anything shows where those are
        return "terminal" if {"episode", "next_state"} & roles.keys() else "cutoff"
    raise SettingError(
        "Say how the episodes end, because it changes the answer: name a done column, or give ends as "
        "'terminal' (nothing more could happen after a last row) or 'cutoff' (the record just stops)."
    )


def _log(table: Table, roles: Roles, bins: BinsByColumn, ends: str | None) -> Log:
    size = len(table)
    found = _interpreted(table, roles, bins)
    states: Combined | None = found.pop("state", None)
    actions: Combined | None = found.pop("action", None)
    found["time"], cycle = found.get("time", (None, None))
    if states is not None and "next_state" in roles:
        found["next_state"] = states.codes[size:]
    state, action = (np.zeros(size, np.int32) if of is None else of.codes[:size] for of in (states, actions))
    others = [column for column in (state, action, *found.values()) if column is not None]
    screening.refuse_appended_copies(table, found["reward"], others)

    rows = Rows(table, roles, state, action, **found)
    rows.sort(cycle)
    successor, last = rows.link(ends)
    screening.refuse_unnamed_cut_offs(table, set(table.columns) - set(all_columns(roles)), rows.origin, last)
    numbers = (
        {} if states is None else {c.values.name: c.numbers for c in states.columns if c.numbers is not None}
    )
    raw = {name: rows.in_order(values[:size]) for name, values in numbers.items()}
    if rows.time is not None and last.all():
        known = (rows.state, rows.action, rows.reward, rows.episode, rows.cluster, rows.propensity)
        screening.refuse_timed_copies(table, rows.time, [*(c for c in known if c is not None), *raw.values()])
    state_labels, (state, successor) = _in_use(states, rows.state, successor)
    action_labels, (action,) = _in_use(actions, rows.action)
    return Log(
        table.name,
        state_labels,
        action_labels,
        state,
        action,
        successor,
        rows.reward,
        np.concatenate([[0], np.flatnonzero(last) + 1]),
        rows.propensity,
        cluster=rows.cluster if rows.cluster is None or not table.gaps else factorize(rows.cluster)[1],
        time=rows.time,
        raw=raw,
        raw_next={
            name: rows.in_order(values[size:]) for name, values in numbers.items() if len(values) > size
        },
        costs="cost" in roles,
        dropped=size - len(last),
    )


def _interpreted(table: Table, roles: Roles, bins: BinsByColumn) -> dict[str, Any]:
    """What each role's columns hold. Polars and NumPy release the GIL, so the roles are read at once."""

    def earned() -> np.ndarray:
        screening.refuse_totals(table, reward := rewards(table, roles))
        return reward

    def labels(role: str) -> Combined:
        coded = labelled(table, roles[role], bins, roles.get(f"next_{role}"))
        screening.refuse_continuous(table, roles[role], coded, bins)
        return coded

    def groups(role: str) -> np.ndarray:
        return combined([identifiers(table, name) for name in roles[role]]).codes

    def flags(role: str) -> np.ndarray:
        return cells.flags(table, roles[role][0])

    jobs: dict[str, Callable[[], Any]] = {
        "reward": earned,
        **{role: partial(labels, role) for role in ("state", "action")},
        **{role: partial(groups, role) for role in ("episode", "cluster")},
        "time": lambda: times.moments(table, roles["time"]),
        **{role: partial(flags, role) for role in ("done", "truncated")},
        "propensity": lambda: _propensities(table, roles["propensity"][0]),
    }
    with ThreadPoolExecutor() as pool:
        running = {role: pool.submit(job) for role, job in jobs.items() if role in ("reward", *roles)}
    return {role: future.result() for role, future in running.items()}


def _propensities(table: Table, name: str) -> np.ndarray:
    chances = numerals.numbers(table, name, fractions=True)
    if (bad := (chances <= 0) | (chances > 1)).any():
        raise table.fault(int(bad.argmax()), name, "this must be above 0 and at most 1.")
    return chances


def _in_use(coded: Combined | None, *columns: np.ndarray) -> tuple[Labels, Sequence[np.ndarray]]:
    """The labels and these columns of codes, without empty bins and the labels that no step is left with."""
    if coded is None:
        return Range(1), columns
    used = np.zeros(len(coded.members), bool)
    for column in columns:
        used |= occurring(column if column is columns[0] else column[column >= 0], len(used))
        if used.all():
            return coded.labels(), columns
    places = np.append(np.cumsum(used) - 1, [UNSEEN, END]).astype(np.int32)
    return coded.labels(used), [places[column] for column in columns]
