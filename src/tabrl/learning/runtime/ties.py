"""Breaking ties without discounting, where a best action can also be one that never gets anywhere."""

from collections import defaultdict

import numpy as np


def toward_finishing(choices: np.ndarray, best: np.ndarray, exits: np.ndarray) -> None:
    """Change `choices` to `best` actions that were seen to lead to an ending, by a backward search.

    `exits` is (S, A): the state that each pair last led to, or a negative number for an ending.
    """
    ways_in = defaultdict(list)
    states, actions = np.nonzero(best)
    for target, state, action in zip(
        exits[best].clip(min=-1).tolist(), states.tolist(), actions.tolist(), strict=True
    ):
        ways_in[target].append((state, action))
    frontier, reached = [-1], set()
    for target in frontier:
        for state, action in ways_in.get(target, ()):
            if state not in reached:
                reached.add(state)
                frontier.append(state)
                choices[state] = action
