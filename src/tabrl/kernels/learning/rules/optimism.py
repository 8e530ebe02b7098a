"""How much the default agent hopes for from an action that it knows little about.

A pair with n samples, whose targets r + γ V(s′) have the mean q and the standard deviation d, is valued at

    w × hope + (1 − w) × (q + (stake + boldness × d) / n),    w = 1 / (1 + REACH × (n / doubt)²).

The weight w is that of imagined samples, as in the optimistic initial model of Szita and Lőrincz. It is 1 for
an untried pair, and has all but gone after `doubt` tries. The terms in 1 / n each cost a bounded regret,
however hard the pair is to reach. All of these follow what has been seen, so no scale of rewards is given.
docs/methods/default-agent.md has the reasons and the studies.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.jit import inline

REACH = 50.0  # how far `hope` lies above the best value, in sizes of the values: worth a long and costly walk
BOLDNESS = 0.2  # times the root of the mean samples of a pair
STAKE = 0.3  # times steps^¾ steps' rewards: what is spent in all on looking for rare large ones
STAY = 0.75  # of a try that changed nothing is not counted, since the action may merely have failed
SHORTEST, LONGEST = 100.0, 10_000.0  # horizons, where the discount allows them
THRESHOLD = 1e-4  # of the spread of values: a smaller change is not passed on

OUTLOOK = np.dtype(
    [
        (name, "f8")
        for name in (
            "gamma",  # the discount for exploring
            "hope",  # the value of an untried action
            "doubt",  # tries
            "stake",
            "boldness",
            "stay",  # the share of a try that does not count, if it changed nothing
            "variance",  # of a usual pair's targets
            "unknown",  # the plain value of a state that was never acted in
            "spread",  # of the rewards and plain values; 0 until a reward has been seen
            "threshold",
        )
    ]
)


class Survey(NamedTuple):
    """Sums over all that has been counted."""

    steps: float
    endings: float
    rewards: float
    sizes: float  # of the rewards, without their signs
    pairs: float  # that were tried
    outcomes: float


@inline
def set_horizon(outlook: Any, seen: Survey, gamma: float) -> None:
    """Look further ahead as samples grow. Undiscounted, a loop would be as good as the hope at its end."""
    horizon = min(max(SHORTEST, seen.steps / seen.pairs / 5), LONGEST)
    outlook.gamma = min(gamma, 1 - 1 / horizon)
    # Where steps cost, not knowing a state must not look like a way out.
    outlook.unknown = min(0.0, seen.rewards / (seen.steps * (1 - outlook.gamma) + seen.endings))


@inline
def set_hope(outlook: Any, seen: Survey, low: float, high: float, spread: float, retried: float) -> None:
    """`low` and `high` bound the plain values, and about `retried` pairs have had several tries."""
    samples = seen.steps / seen.pairs
    outlook.spread, outlook.threshold = spread, THRESHOLD * (spread or 1.0)
    size = max(spread, -low, high) or 1.0
    outlook.hope = max(high, 0.0) + REACH * size

    # How often a further try shows something new: near 0 where moves are certain, so one try is enough there.
    surprise = min(1.0, (seen.outcomes - seen.pairs + 1) / (retried + 0.5))
    # The first tries face the unknown, which may be as large as the values. Later ones go by their spread.
    later = 0.7 * surprise * math.log(1 + samples / 50) + (samples / 500) ** 0.9
    outlook.doubt = 0.3 + surprise + later * math.sqrt((spread or size) / size)
    outlook.stay = STAY * surprise
    outlook.stake = STAKE * min(spread, seen.sizes / seen.steps) * seen.steps**0.75 / seen.pairs
    outlook.boldness = BOLDNESS * math.sqrt(samples)


@inline
def share_and_bonus(outlook: Any, tries: float, stays: float, squares: float) -> tuple[float, float]:
    """A tried pair is worth the share of its summed targets, plus the bonus. `squares` is their scatter."""
    each, evidence = 1 / tries, (tries - outlook.stay * stays) / outlook.doubt
    imagined = 1 / (1 + REACH * evidence * evidence)
    deviation = math.sqrt((squares + outlook.variance) * each)
    share = (1 - imagined) * each
    return share, imagined * outlook.hope + share * (outlook.stake + outlook.boldness * deviation)
