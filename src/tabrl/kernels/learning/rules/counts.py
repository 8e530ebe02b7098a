"""A sparse model counted from the steps seen: lists of each pair's outcomes and each state's causes."""

from typing import Any

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.rules.protocol import Step

# Links are positions in the pool plus one, so that 0 ends a list. An ending has the successor S.
EDGE = np.dtype(
    [
        ("count", "f8"),
        ("rewards", "f8"),
        ("state", "u4"),
        ("action", "u4"),
        ("successor", "u4"),
        ("next_outcome", "u4"),
        ("next_cause", "u4"),
    ],
    align=True,
)


@inline
def count(rule: Any, values: Values, step: Step) -> None:
    """Add a step to the model in `rule.pool`, whose lists start at `rule.outcomes` and `rule.causes`."""
    pair = u(step.state * values.width + step.action)
    successor = len(values.states) if step.terminated else step.next_state
    link = signed(rule.outcomes[pair])
    while link and rule.pool[u(link - 1)].successor != successor:
        link = signed(rule.pool[u(link - 1)].next_outcome)
    if not link:
        edge = rule.pool[rule.used[0]]
        edge.state, edge.action, edge.successor = step.state, step.action, successor
        edge.count = edge.rewards = 0.0
        edge.next_outcome, edge.next_cause = rule.outcomes[pair], rule.causes[successor]
        link = rule.used[0] = rule.outcomes[pair] = rule.causes[successor] = rule.used[0] + 1
    edge = rule.pool[u(link - 1)]
    edge.count += 1
    edge.rewards += step.reward
