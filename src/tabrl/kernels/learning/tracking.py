"""What the loop notes about the first learner at each point of the curve, beside its totals."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import by_type, inline, kernel
from tabrl.kernels.learning.q_table import (
    QTable,
    best_action,
    best_count,
    offset,
    pair_index,
    q_value,
    visits,
)

NOTHING, POLICY, ERROR, REGRET = range(4)


@by_type
def is_full(notes: Any) -> bool:
    return False


@by_type
def note(notes: Any, table: QTable, exits: np.ndarray) -> None: ...


class NoNotes(NamedTuple):
    """A type of its own, so that a run that tracks nothing waits for none of this to compile."""


class Notes(NamedTuple):
    """The loop stops when `numbers` is full, so that Python can take them out."""

    kind: int
    filled: np.ndarray  # how many have been noted
    numbers: np.ndarray
    policies: np.ndarray  # (notes, S) greedy actions
    reference: np.ndarray  # for ERROR, (S, 1) true values or NaN; for REGRET, (S, A) action gaps
    links: np.ndarray  # for `greedy_actions`

    def is_full(self) -> bool:
        return self.filled[0] == len(self.numbers)

    def note(self, table: QTable, exits: np.ndarray) -> None:
        _note(self, table, exits)


def blank(kind: int = NOTHING, room: int = 1) -> Notes:
    policies, reference = np.empty((room, 0), np.int32), np.empty((0, 0))
    return Notes(kind, np.zeros(1, np.int64), np.empty(room), policies, reference, np.empty(0, np.int32))


@kernel
def _note(notes: Notes, table: QTable, exits: np.ndarray) -> None:
    place, reference, total = notes.filled[0], notes.reference, 0.0
    if notes.kind == POLICY:
        greedy_actions(table, exits, notes.links, notes.policies[place])
    elif notes.kind == ERROR:
        for state in range(len(reference)):
            if not np.isnan(reference[state, 0]):
                total += (q_value(table, state, 0) + offset(table) - reference[state, 0]) ** 2
    elif notes.kind == REGRET:
        for state in range(len(reference)):
            for action in range(table.width):
                if visits(table, state, action):
                    total += visits(table, state, action) * reference[state, action]
    notes.numbers[place] = total
    notes.filled[0] += 1


def links_for(exits: np.ndarray, states: int) -> np.ndarray:
    return np.empty(len(exits) + 3 * (states + 1) if len(exits) else 0, np.int32)


@kernel
def first_best(table: QTable, choices: np.ndarray) -> bool:
    """Each state's first best action. Returns whether any state has several."""
    tied = False
    for state in range(len(choices)):
        choices[state] = best_action(table, state, 0)
        tied |= best_count(table, state) > 1
    return tied


@kernel
def greedy_actions(table: QTable, exits: np.ndarray, links: np.ndarray, choices: np.ndarray) -> None:
    """`first_best`, with care for ties.

    Without a discount, a best action can be one that never gets anywhere. So ties go to the actions that were
    seen to lead to an ending. `exits` has the state that each pair last led to, or a negative number for an
    ending; it is empty if there is a discount.
    """
    if first_best(table, choices) and len(exits):
        _toward_finishing(table, exits, links, choices)


@inline
def _toward_finishing(table: QTable, exits: np.ndarray, links: np.ndarray, choices: np.ndarray) -> None:
    states = len(choices)
    side = states + 1  # the last stands for an ending
    first, settled, queue, following = (
        links[:side],
        links[side : 2 * side],
        links[2 * side :],
        links[3 * side :],
    )
    for state in range(side):
        first[state], settled[state] = -1, False

    # List the best pairs that lead to each state.
    for state in range(states - 1, -1, -1):
        for place in range(best_count(table, state) - 1, -1, -1):
            pair = pair_index(table, state, best_action(table, state, place))
            if exits[pair] < states:
                target = u(states if exits[pair] < 0 else signed(exits[pair]))
                following[pair], first[target] = first[target], pair

    # Search backwards from the ending.
    queue[0], done, queued = states, 0, 1
    while done < queued:
        way_in, done = signed(first[queue[done]]), done + 1
        while way_in >= 0:
            origin, action = divmod(way_in, table.width)
            if not settled[origin]:
                settled[origin], choices[origin], queue[queued] = True, action, origin
                queued += 1
            way_in = signed(following[way_in])
