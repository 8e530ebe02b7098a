"""Policy iteration on a log's model, where leaving the logged behaviour has a price.

In each state, going on as logged is one more choice, and is free. Committing to an action that was tried n
times in the state's N visits costs `caution`·s·(1/√n − 1/√N) at every visit, where s is the spread of what
followed. So a rare action needs strong evidence, and the usual one little. This joins pessimism to baseline
bootstrapping.
"""

import numpy as np

from tabrl.logs.chains import holes
from tabrl.logs.counts import share
from tabrl.logs.model import KEEP, Model, PairPolicy

_REPRICINGS = 5  # prices depend on the values; after these steps they only rise, so that they settle
_FEW = 6  # actions
_MOST_STEPS = 1000  # against rounding; wherever it stops, the policy is valid and its estimate is its own


def improve(model: Model, caution: float, min_count: int) -> np.ndarray:
    """Each state's pair, or KEEP.

    Prices use the whole log's counts even in a part's model, so that its policy resembles the whole's.
    """
    seen = model.seen
    choice = np.full(seen.size, KEEP)
    chain = model.chain(PairPolicy.of(seen, choice))
    eligible = (seen.support > min_count - 0.5) & (model.count > 0) & ~chain.holes[seen.state]
    eligible &= seen.behaviour < 1
    visits = seen.by_state(seen.support)[seen.state]
    rarity = caution * (seen.support.clip(min=1) ** -0.5 - visits.clip(min=1) ** -0.5)
    # The best of many actions looks better by chance than the best of a few.
    rarity *= np.sqrt(np.log(seen.by_state(eligible).clip(min=_FEW)) / np.log(_FEW))[seen.state]
    trust = model.trust if caution else np.ones(len(rarity))
    cost = np.zeros(len(rarity))
    for step in range(_MOST_STEPS):
        v = chain.values
        q = model.q(v)
        price = rarity * _spread(model, v, q)
        cost = price if step < _REPRICINGS else np.maximum(cost, price)
        keeping = model.mixed(q)
        worth = np.where(eligible, trust * (q - cost) + (1 - trust) * keeping[seen.state], -np.inf)
        best = seen.best(worth)
        offered = np.where(best == KEEP, -np.inf, worth[best])
        current = np.where(choice == KEEP, keeping, worth[choice])
        margin = 1e-11 * max(abs(v).max(), abs(q).max())
        better = np.maximum(offered, keeping) > current + margin
        if not better.any():
            break
        proposed = np.where(better, np.where(offered > keeping, best, KEEP), choice)
        allowed = without_loops(model, proposed, choice)
        eligible[proposed[(allowed != proposed) & (proposed != KEEP)]] = False
        choice = allowed
        chain = model.chain(PairPolicy(PairPolicy.of(seen, choice).weights * trust), cost)
    return choice


def without_loops(model: Model, proposed: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Take back the changes that would keep an episode from ever ending, as noise can favour at γ = 1."""
    while model.gamma == 1:
        looping = holes(model.moves(PairPolicy.of(model.seen, proposed)), 1.0) & (proposed != before)
        if not looping.any():
            break
        proposed = np.where(looping, before, proposed)
    return proposed


def _spread(model: Model, v: np.ndarray, q: np.ndarray) -> np.ndarray:
    """A few rows can agree by luck, so a pair's spread is at least that of its state's other actions."""
    state = model.seen.state
    within = model.variance(v, q)
    typical = model.mixed(within)[state]
    between = model.mixed((q - model.mixed(q)[state]) ** 2)[state]
    return np.sqrt(np.maximum(within, typical) + share(between, model.count))
