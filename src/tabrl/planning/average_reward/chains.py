"""The long run of a chain.

Sooner or later it stays in a closed class, and there it keeps coming back to any one state, its home. The
class's reward per step is the expected reward of one round trip over its expected length, and each state's
share of the time is its share of that trip's visits (the renewal-reward theorem).
"""

import numpy as np

from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel
from tabrl.planning.linear_systems import chain_values, expected_visits

_SETTLING = 30  # steps that show which states are visited often


def _homes(chain: SparseModel, label: np.ndarray) -> np.ndarray:
    """For each state of a class, a member that is visited often, so that round trips are short."""
    mass, origin = np.append(label >= 0, 0.0), chain.origins().astype(np.intp)
    for _ in range(_SETTLING):
        mass += np.bincount(chain.successor, chain.probability * mass.take(origin), chain.size + 1)
    ranked = mass[:-1].argsort()
    home = np.zeros(chain.size + 1, np.int64)
    home[label[ranked]] = ranked  # the last one written stays
    return home.take(label)


def _trips(chain: SparseModel, label: np.ndarray) -> tuple[SparseModel, np.ndarray, np.ndarray]:
    """The chain of the classes' members that ends at home; those members; and each one's home there."""
    members, home = np.flatnonzero(label >= 0), _homes(chain, label)
    inner, home = chain.within(members)[0], members.searchsorted(home[members])
    return inner.ending_at(graphs.only(inner, home)), members, home


def class_gains(chain: SparseModel, label: np.ndarray, duration: np.ndarray | None = None) -> np.ndarray:
    """Each state's reward per unit of `duration`, by default per step; 0 where its `label` is -1."""
    trip, members, home = _trips(chain, label)
    length = np.ones(trip.size) if duration is None else duration[members]
    gains = np.zeros(chain.size)
    gains[members] = chain_values(trip, 1.0)[home] / chain_values(trip.paying(length), 1.0)[home]
    return gains


def long_run_gains(chain: SparseModel, duration: np.ndarray | None = None) -> np.ndarray:
    """The long-run reward per step from each state of a chain that never ends."""
    label = graphs.closed_classes(chain)
    gains, closed = class_gains(chain, label, duration), label >= 0
    if np.ptp(gains[closed]) == 0:
        return np.full(chain.size, gains[closed][0])
    arriving = chain.leading_to(np.where(closed.repeat(chain.counts), chain.size, chain.successor))
    return chain_values(arriving.paying(gains), 1.0)[:-1]


def visits_or_shares(chain: SparseModel, start: np.ndarray) -> np.ndarray:
    """Expected visits if the chain can end, which are infinite in a closed class; else long-run shares."""
    label = graphs.closed_classes(chain)
    closed = label >= 0
    if closed.any() and not chain.ends and (label[closed] == label[closed][0]).all():
        entered = closed / np.count_nonzero(closed)
    else:
        arriving = chain.leading_to(np.where(closed.repeat(chain.counts), chain.size, chain.successor))
        entered = expected_visits(arriving, start)
        if chain.ends:
            return np.where(closed, np.inf, entered)
    trip, members, home = _trips(chain, label)
    visits = expected_visits(trip, graphs.only(trip, home)[:-1].astype(float))
    shares = np.zeros(chain.size)
    shares[members] = visits * np.bincount(home, entered[members])[home] / np.bincount(home, visits)[home]
    shares /= shares.sum()
    return shares
