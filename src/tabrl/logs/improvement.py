"""Policy iteration on a log's model, where leaving the logged behaviour has a price.

In each state, going on as logged is one more choice, and is free. Committing to an action that was tried n
times in the state's N visits costs `caution`·σ·(1/√n − 1/√N) at every visit, where σ is the spread of what
followed. So a rare action needs strong evidence, the usual one little, and the policy found is worth at least
the logged behaviour in the model. This joins pessimism to baseline bootstrapping (Laroche et al., 2019).
"""

import numpy as np

from tabrl.logs.chains import holes
from tabrl.logs.counts import share
from tabrl.logs.model import KEEP, Model, Rule

_REPRICINGS = 5  # σ depends on the values; once it is held still, every step is an improvement
_MOST_STEPS = 1000  # against rounding; wherever it stops, the policy is valid and its estimate is its own


def improve(model: Model, caution: float, min_count: int) -> np.ndarray:
    """Each state's pair, or KEEP.

    Counts are those of the whole log even in a part's model, so that the parts' policies resemble the whole's.
    """
    seen = model.seen
    choice = np.full(seen.size, KEEP)
    chain = model.chain(Rule.of(seen, choice))
    eligible = (seen.support > min_count - 0.5) & (model.count > 0) & ~chain.holes[seen.state]
    eligible &= seen.behaviour < 1
    visits = seen.by_state(seen.support)[seen.state]
    rarity = caution * (seen.support.clip(min=1) ** -0.5 - visits.clip(min=1) ** -0.5)
    for step in range(_MOST_STEPS):
        v = chain.values
        q = model.q(v)
        if step < _REPRICINGS:
            cost = rarity * _spread(model, v, q)
        worth = np.where(eligible, q - cost, -np.inf)
        best, keeping = seen.best(worth), model.mixed(q)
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
        chain = model.chain(Rule.of(seen, choice), cost)
    return choice


def without_loops(model: Model, proposed: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Take back the changes that would keep an episode from ever ending, as noise can favour at γ = 1."""
    while model.gamma == 1:
        looping = holes(model.moves(Rule.of(model.seen, proposed)), 1.0) & (proposed != before)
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
