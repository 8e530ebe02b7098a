"""Which of a table's columns play which part, for a log and for a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from tabrl.errors import SettingError, suggestion
from tabrl.tables import numerals
from tabrl.tables.bins import Binning, binned
from tabrl.tables.categories import categories
from tabrl.tables.codes import Combined, combined
from tabrl.tables.table import Names, Table, folded, listed

Roles = dict[str, list[str]]  # the columns of each role that has any
BinsByColumn = Mapping[str, Binning | None]

_LABELS = ("state", "action", "next_state", "episode", "cluster")


def column_roles(**given: Names) -> Roles:
    roles = {role: found for role, names in given.items() if (found := listed(role, names))}
    for role, names in roles.items():
        if len(names) > 1 and role not in (*_LABELS, "time"):
            raise SettingError(f"{role} must be the name of one column, not {names!r}.")
    if ("reward" in roles) == ("cost" in roles):
        raise SettingError(
            "Name one column as reward, for what each step earned, or else as cost, for what it cost."
        )
    if "next_state" in roles and len(roles["next_state"]) != len(roles.get("state", [])):
        raise SettingError("next_state needs as many columns as state, in the same order.")
    return roles


def all_columns(roles: Roles) -> list[str]:
    return list(dict.fromkeys(name for names in roles.values() for name in names))


def text_columns(text: Names, roles: Roles) -> list[str]:
    labels = [name for role in _LABELS for name in roles.get(role, [])]
    return [_among("text", name, labels, "no column of labels") for name in listed("text", text)]


def checked_bins(bins: object, roles: Roles) -> BinsByColumn:
    if bins is None:
        return {}
    if not isinstance(bins, Mapping):
        raise SettingError(f"bins must map columns to numbers of bins or lists of edges, not {bins!r}.")
    columns = roles.get("state", []) + roles.get("action", [])
    return {_among("bins", name, columns, "no state or action"): how for name, how in bins.items()}


def _among(option: str, name: str, columns: list[str], otherwise: str) -> str:
    found = [name] if name in columns else [column for column in columns if folded(column) == folded(name)]
    if not found:
        raise SettingError(f"{option} names {name!r}, which is {otherwise}.{suggestion(name, columns)}")
    return found[0]


def labelled(
    table: Table, names: Sequence[str], bins: BinsByColumn, following: Sequence[str] | None = None
) -> Combined:
    """The combinations of some columns. Those of the `following` columns, if any, come after them."""
    laters: Sequence[str | None] = following or [None] * len(names)
    return combined(
        [
            categories(table, name, later)
            if (how := bins.get(name)) is None
            else binned(table, name, later, how)
            for name, later in zip(names, laters, strict=True)
        ]
    )


def rewards(table: Table, roles: Roles) -> np.ndarray:
    if "reward" in roles:
        return numerals.numbers(table, roles["reward"][0])
    earned: np.ndarray = 0.0 - numerals.numbers(table, roles["cost"][0])  # a plain minus would give -0.0
    return earned
