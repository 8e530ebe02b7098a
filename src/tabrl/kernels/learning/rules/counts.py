"""A sparse model counted from the steps seen: lists of each pair's outcomes and each state's causes."""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.pool import Pool, append
from tabrl.kernels.learning.q_table import QTable, pair_index
from tabrl.kernels.learning.rules.protocol import Transition

ENDING = 2**32 - 1  # the successor of a step that terminated
# Links are positions in the pool plus one, so that 0 ends a list.
EDGE = np.dtype(
    [
        ("count", "f8"),
        ("rewards", "f8"),
        ("state", "u4"),
        ("action", "u4"),
        ("successor", "u4"),
        ("next_outcome", "u4"),
        ("next_cause", "u4"),
        ("truncated", "u4"),  # how many of the steps were cut off there
    ],
    align=True,
)


class Counts(NamedTuple):
    pool: Pool  # EDGE
    outcomes: np.ndarray  # the first link of each pair's list
    causes: np.ndarray  # and of each state's


@inline
def count(model: Counts, table: QTable, step: Transition) -> int:
    """Add a step to the model, and return the link to its edge."""
    pair, edges = pair_index(table, step.state, step.action), model.pool.entries
    successor = ENDING if step.terminated else step.next_state
    link = signed(model.outcomes[pair])
    while link and edges[u(link - 1)].successor != successor:
        link = signed(edges[u(link - 1)].next_outcome)
    if not link:
        edge = append(model.pool)
        edge.state, edge.action, edge.successor = step.state, step.action, successor
        edge.count = edge.rewards = 0.0
        edge.next_outcome, edge.next_cause, edge.truncated = model.outcomes[pair], 0, 0
        link = model.outcomes[pair] = model.pool.used[0]
        if not step.terminated:
            edge.next_cause, model.causes[successor] = model.causes[successor], link
    edge = edges[u(link - 1)]
    edge.count += 1
    edge.truncated += step.truncated
    edge.rewards += step.reward
    return link
