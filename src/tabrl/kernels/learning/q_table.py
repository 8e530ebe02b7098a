"""The table of estimates, kept ranked so that the best action and its value cost one look-up.

An update seldom changes which action leads. So each state remembers its top value, the actions that have
it, and a bound on the rest, and its row is scanned only when an update crosses that bound. A step then
costs the same with 2 actions or 200. State values are the same table with one column.

Only this module knows the layout. Everything else goes through its functions.
"""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import either, opaque, prefetch, seldom, signed, u
from tabrl.kernels.jit import inline, kernel

# `rest` is at least every value but the leader's. `leader` is the best action. If there are `ties`, it is
# `~action` of the one among them that has been best the longest.
STATE = np.dtype([("top", "f8"), ("rest", "f8"), ("visits", "i8"), ("leader", "i4"), ("ties", "u4")])
PAIR = np.dtype([("q", "f8"), ("visits", "i8")])
# The step on which a state's greedy action was last overtaken, and what to add to every reported estimate.
WATCH = np.dtype([("changed", "i8"), ("offset", "f8")])
_CACHED_PAIRS, _PER_LINE, _FETCHED = 2**15, 64 // PAIR.itemsize, 32


class QTable(NamedTuple):
    states: np.ndarray  # STATE
    pairs: np.ndarray  # PAIR, at `pair_index`
    tied: np.ndarray  # a state's row starts with its best actions, if there are several
    legal: np.ndarray  # and here with its legal actions, unless those are all
    legal_counts: np.ndarray
    watch: np.ndarray  # WATCH
    width: int
    now: int  # the run's steps, this one included; 0 outside an update


def empty(pairs: np.ndarray, watch: np.ndarray, width: int) -> QTable:
    """A table over `pairs`, in which no state is ranked until it gets its legal actions."""
    rows, tied, legal = len(pairs) // width, np.zeros(len(pairs), np.uint32), np.zeros(len(pairs), np.uint32)
    return QTable(np.zeros(rows, STATE), pairs, tied, legal, np.zeros(rows, np.uint32), watch, width, 0)


@inline
def at_step(table: QTable, now: int) -> QTable:
    return QTable(
        table.states, table.pairs, table.tied, table.legal, table.legal_counts, table.watch, table.width, now
    )


@inline
def pair_index(table: QTable, state: int, action: int) -> int:
    """Where a pair is, also in any array that a rule declared with `per_pair`."""
    return u(signed(state) * table.width + signed(action))


@inline
def q_value(table: QTable, state: int, action: int) -> float:
    return table.pairs[pair_index(table, state, action)].q


@inline
def max_value(table: QTable, state: int) -> float:
    """The best legal action's value, or 0 where nothing is legal."""
    return table.states[u(state)].top


@inline
def visits(table: QTable, state: int, action: int) -> int:
    return table.pairs[pair_index(table, state, action)].visits


@inline
def state_visits(table: QTable, state: int) -> int:
    return table.states[u(state)].visits


@inline
def legal_count(table: QTable, state: int) -> int:
    return signed(table.legal_counts[u(state)])


@inline
def legal_action(table: QTable, state: int, place: int) -> int:
    """One of the state's `legal_count` actions, in rising order."""
    if legal_count(table, state) == table.width:
        return place
    return signed(table.legal[pair_index(table, state, place)])


@inline
def is_legal(table: QTable, state: int, action: int) -> bool:
    count = legal_count(table, state)
    if count == table.width:
        return 0 <= action < count
    for place in range(count):  # noqa: SIM110 (Numba has no `any`)
        if legal_action(table, state, place) == action:
            return True
    return False


@inline
def sole_best(table: QTable, state: int) -> int:
    """The action that is better than all others, or a negative number if there is none."""
    return signed(table.states[u(state)].leader)


@inline
def best_count(table: QTable, state: int) -> int:
    return signed(table.states[u(state)].ties)


@inline
def best_action(table: QTable, state: int, place: int) -> int:
    """One of the state's `best_count` best actions, in rising order."""
    if sole_best(table, state) >= 0:
        return sole_best(table, state)
    if best_count(table, state) == table.width:
        return place
    return signed(table.tied[pair_index(table, state, place)])


@inline
def fetch(table: QTable, state: int) -> None:
    """Start loading a state that is about to be used, if the table is too large to be in the cache."""
    if seldom(len(table.pairs) > _CACHED_PAIRS):
        prefetch(table.states, state)
        place = 0
        while place < min(table.width, _FETCHED) + _PER_LINE - 1:
            prefetch(table.pairs, state * table.width + place)
            place = opaque(place + _PER_LINE)


@inline
def count_visit(table: QTable, state: int, action: int) -> None:
    table.pairs[pair_index(table, state, action)].visits += 1
    table.states[u(state)].visits += 1


@inline
def set_last_change(table: QTable, step: int) -> None:
    """For a rule whose policy is not the table's greedy one: when that policy last changed."""
    table.watch[0].changed = step


@inline
def offset(table: QTable) -> float:
    return table.watch[0]["offset"]


@inline
def set_offset(table: QTable, value: float) -> None:
    table.watch[0]["offset"] = value


@inline
def assign(table: QTable, state: int, action: int, new: float) -> None:
    """Set one estimate. Every rule writes through this, which keeps the ranking true."""
    entry, pair = table.states[u(state)], table.pairs[pair_index(table, state, action)]
    old, pair.q = pair.q, new
    if entry.leader == action:
        entry.top, crossed = new, not new > entry.rest
    else:
        crossed = (new != old) & ((new >= entry.top) | (old >= entry.top))
        entry.rest = new if new > entry.rest else entry.rest
    if seldom(crossed):
        rank(table, state)


@inline
def td_update(table: QTable, state: int, action: int, target: float, alpha: float) -> float:
    """Move an estimate toward a target, and return the size of the error."""
    old = q_value(table, state, action)
    assign(table, state, action, old + alpha * (target - old))
    return abs(target - old)


@inline
def assign_unranked(table: QTable, state: int, action: int, new: float) -> None:
    """For rewriting a whole row, which `rank` must follow."""
    table.pairs[pair_index(table, state, action)].q = new


@inline
def rank(table: QTable, state: int) -> None:
    entry, watch, count = table.states[u(state)], table.watch[0], legal_count(table, state)
    top, rest, leader, ties, place = -np.inf, -np.inf, 0, 1, 0
    if count == table.width and entry.leader >= 0:  # the usual case, which reads and writes no list
        while place < count:
            top, rest, leader = ranked(q_value(table, state, place), place, top, rest, leader)
            place = opaque(place + 1)
    before = max(signed(entry.leader), ~signed(entry.leader))
    if not top > rest:
        top, rest, ties = _list_best(table, state, count)
        stays = (ties > 1) & (q_value(table, state, before) == top)
        leader = either(stays, before, table.tied[pair_index(table, state, 0)])
    entry.top, entry.rest = top if count else 0.0, rest
    entry.ties, entry.leader = ties, either(ties == 1, leader, ~leader)
    watch.changed = max(watch.changed, either(leader == before, 0, table.now))


@inline
def ranked(q: float, action: int, top: float, rest: float, first: int) -> tuple[float, float, int]:
    """The two highest values and the first action with the highest, now with one more action."""
    lesser = q if q < top else top
    return q if q > top else top, lesser if lesser > rest else rest, either(q > top, action, first)


@inline
def _list_best(table: QTable, state: int, count: int) -> tuple[float, float, int]:
    """Fill the state's row of `tied`, and return the two highest values and the number of best actions."""
    top, rest, ties, place = -np.inf, -np.inf, 0, 0
    while place < count:
        action = legal_action(table, state, place)
        q = q_value(table, state, action)
        ties = either(q > top, 0, ties)
        table.tied[pair_index(table, state, ties)] = action
        ties, place = ties + (q >= top), opaque(place + 1)
        top, rest, _ = ranked(q, action, top, rest, 0)
    return top, rest, ties


@inline
def set_legal(table: QTable, state: int, allowed: np.ndarray) -> None:
    """Make the actions with a true entry in `allowed` the state's legal ones."""
    count = 0
    for action in range(table.width):
        count += allowed[action]
    table.legal_counts[state], place = count, 0
    for action in range(table.width if count < table.width else 0):
        table.legal[pair_index(table, state, place)] = action
        place += allowed[action]
    rank(table, state)


@kernel
def allow(table: QTable, first: int, allowed: np.ndarray) -> None:
    """`set_legal` for the states from `first` on, with one row of `allowed` each."""
    for offset in range(len(allowed)):
        set_legal(table, first + offset, allowed[offset])
