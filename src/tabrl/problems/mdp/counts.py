"""The maximum-likelihood model of counted outcomes, whether an agent or a log counted them."""

from typing import Any

import numpy as np

from tabrl.problems.mdp.assembly import assemble
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Labels


def from_counts(
    states: Labels,
    actions: Labels,
    *,
    pair: np.ndarray,
    successor: np.ndarray,
    count: np.ndarray,
    reward: np.ndarray,
    **about: Any,
) -> MDP:
    """Each outcome gets its share of its pair's counts, and only the pairs that were counted are legal.

    The arrays have an entry for each outcome, in any order: its pair as `state * A + action`, its successor
    (S for an ending), a positive count or weight, and its mean reward. `about` is passed on to `assemble`.
    """
    # The arrays are replaced one at a time, so that those of a caller who keeps none are freed on the way.
    order = np.argsort(pair, kind="stable")
    pair = pair[order]
    successor = successor[order]
    reward = reward[order]
    count = count[order].astype(np.float64, copy=False)
    del order
    indptr = np.flatnonzero(np.r_[True, pair[1:] != pair[:-1], True])
    count /= np.add.reduceat(count, indptr[:-1]).repeat(np.diff(indptr))
    ends = successor == states.size
    successor[ends] = pair[ends] // actions.size  # where an ending landed is not counted
    pair = pair[indptr[:-1]]
    checked = assemble(
        states,
        actions,
        pairs=np.divmod(pair, actions.size),
        indptr=indptr,
        landing=successor,
        probability=count,
        reward=reward,
        ends=ends,
        copy=False,
        **about,
    )
    return MDP.of(checked)
