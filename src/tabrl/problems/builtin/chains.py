"""Small problems that each show one difficulty of learning."""

import math
from collections.abc import Iterator

from tabrl import checks
from tabrl.problems.mdp.assembly import Event
from tabrl.problems.mdp.model import MDP


def random_walk(size: int = 5, left_reward: float = 0.0, gamma: float = 1.0) -> MDP:
    """Drift left or right until an end; the right one pays 1 (Sutton & Barto's Example 6.2).

    The walk is on states 1 to `size` and starts in the middle. There is nothing to decide.
    """
    size = checks.count("size", size)
    prizes = {0: checks.number("left_reward", left_reward), size + 1: 1.0}

    def events(place: int, _: str) -> Iterator[Event]:
        for target in (place - 1, place + 1):
            yield 0.5, target, prizes.get(target, 0.0), target in prizes

    return MDP.from_events((size + 1) // 2, lambda _: ["walk"], events, name="random-walk", gamma=gamma)


def maximization_bias(arms: int = 10, mean: float = -0.1, noise: float = 1.0, gamma: float = 1.0) -> MDP:
    """Stop at once, or go on to noisy bets that lose on average (Sutton & Barto's Example 6.7).

    From 'A', 'right' ends and 'left' leads to 'B'. There each of `arms` bets pays `mean` plus noise of
    standard deviation `noise`. A model has finitely many outcomes, so the noise is binomial, not normal.
    """
    bets = [f"bet {arm}" for arm in range(checks.count("arms", arms))]
    mean, noise = checks.number("mean", mean), checks.number("noise", noise, 0)

    def events(state: str, action: str) -> Iterator[Event]:
        if state == "A":
            yield 1.0, "B" if action == "left" else "end", 0.0, action == "right"
        else:
            for heads in range(17):  # sixteen tosses have a mean of 8 and a standard deviation of 2
                yield math.comb(16, heads) / 2**16, "end", mean + noise * (heads - 8) / 2, True

    return MDP.from_events(
        "A",
        lambda state: ["left", "right"] if state == "A" else bets,
        events,
        name="maximization-bias",
        gamma=gamma,
    )


def river_swim(
    size: int = 6, near_reward: float = 0.005, far_reward: float = 1.0, gamma: float = 0.95
) -> MDP:
    """Swim against a current to a large reward, or drift back to a small one. It never ends.

    'left' always works, and pays `near_reward` in state 0. 'right' advances with probability 0.35 (0.6 from
    state 0) and falls back with 0.05. In the last state it holds with 0.6, which pays `far_reward`.
    """
    last = checks.count("size", size, 2) - 1

    def events(place: int, action: str) -> list[Event]:
        if action == "left":
            return [(1.0, max(place - 1, 0), near_reward if place == 0 else 0.0, False)]
        if place == 0:
            return [(0.4, 0, 0.0, False), (0.6, 1, 0.0, False)]
        if place == last:
            return [(0.4, last - 1, 0.0, False), (0.6, last, far_reward, False)]
        return [(0.05, place - 1, 0.0, False), (0.6, place, 0.0, False), (0.35, place + 1, 0.0, False)]

    return MDP.from_events(0, lambda _: ["left", "right"], events, name="river-swim", gamma=gamma)
