"""Loops whose gains and costs cancel.

Let h be the values of the problem in which every state may also just stop. Unless a loop gains, they are
finite, and no pair has a positive advantage r + Ph − h. A loop earns its mean advantage with each step, so
those that cancel are exactly the loops of pairs whose advantage is 0. With advantages for rewards, which
lowers each value by h (Ng, Harada and Russell, 1999), they pay nothing at any step, and can be merged like
free ones.
"""

from typing import NamedTuple

import numpy as np

from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel, largest
from tabrl.planning.effort import Effort
from tabrl.planning.linear_systems import chain_values
from tabrl.planning.solvers.iteration import policy_iteration

_TOLL = 1e-13  # of the largest reward, on each step: keeps rounding from making a loop that cancels gain
_CANCELLING = 1e-10  # an advantage below this share of the largest reward or potential counts as 0


class Potential(NamedTuple):
    h: np.ndarray
    shaped: SparseModel  # with advantages for rewards
    slack: np.ndarray  # by how much rounding may have raised each
    label: np.ndarray  # each state's set
    cancelling: np.ndarray  # the pairs that circle within the sets
    residue: float  # the largest advantage among them, which is rounding


def potential(whole: SparseModel, circling: np.ndarray) -> Potential:
    """For the loops of `circling` pairs. Raises `Endless` if one gains."""
    pairs = np.append(whole.state_indptr[:-1], np.flatnonzero(circling))
    order = whole.pair_state[pairs].argsort(kind="stable")
    pairs, stops = pairs[order], order < whole.size
    model = whole.take(pairs, whole.pair_state[pairs].searchsorted(np.arange(whole.size + 1)))
    model = model.leading_to(np.where(stops.repeat(model.counts), whole.size, model.successor))
    model = model.paying(np.where(stops, 0.0, model.reward))
    tolled = model.paying(model.reward - ~stops * _TOLL * largest(model.reward))
    v = policy_iteration(tolled, 1.0, 0.0, Effort(), shortcuts=True)
    h = chain_values(model.take(graphs.finishing(tolled, tolled.backup(1.0, v).choice)), 1.0)

    shaped, slack = whole.relative_to(1.0, h)
    level = circling & (shaped.reward >= -_CANCELLING * max(largest(model.reward), largest(h)))
    label, cancelling = graphs.end_components(whole, level)
    residue = float((abs(shaped.reward) + slack).max(where=cancelling, initial=0.0))
    return Potential(h, shaped, slack, label, cancelling, residue)
