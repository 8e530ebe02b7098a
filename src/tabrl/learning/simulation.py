"""A policy's value by simulation, with a 95% interval."""

import math
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.intervals import mean_interval, share_interval
from tabrl.learning.rollout import Tape, play
from tabrl.learning.runtime.curves import NEVER, Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.runner import Run
from tabrl.problems.protocol import Problem
from tabrl.results.estimate import Estimate

NEGLIGIBLE = 1e-9  # a discounted episode is cut where the discount has fallen to this
PILOT = 100  # episodes whose length decides how many more are affordable
BRIEF_PILOT = 20
DRAWN = 3  # episodes, where someone is watching them
MAX_EPISODES = 100_000_000


def simulate(
    problem: Problem,
    policy: Any,
    gamma: float,
    time_limit: int | None,
    episodes: Any,
    seed: Any,
    *,
    own_limit: bool,
    steps: int | None = None,
    kept: list[np.ndarray] | None = None,
) -> Estimate:
    """Without `episodes`, it takes as many as fit in a few seconds, or in about `steps` steps.

    The episodes' returns are added to `kept`, if that is given.
    """
    seed = checks.seed(seed)
    episodes = DRAWN if episodes is None and getattr(problem, "drawn", False) else episodes
    wanted = None if episodes is None else checks.count("episodes", episodes, 2, MAX_EPISODES)
    fades = NEVER if gamma == 1 else math.ceil(math.log(NEGLIGIBLE) / math.log(max(gamma, NEGLIGIBLE)))
    fixed = FixedPolicy(problem, policy)
    player = Player(problem, Tape(), gamma, fixed)
    run = Run(problem, [player], [seed], time_limit=min(time_limit or NEVER, fades))
    run.longest_episode //= 10
    finished, unfinished, unmet = [], 0.0, []

    def add_up(tape: np.ndarray) -> None:
        nonlocal unfinished
        if not own_limit and (tape["age"][tape["truncated"]] + 1 < run.time_limit).any():
            raise ProblemError(
                f"{problem.name} truncates its episodes itself, sooner than time_limit={time_limit}. "
                "Leave time_limit out, or move its limit into gymnasium.wrappers.TimeLimit."
            )
        ends = tape["terminated"] | tape["truncated"]
        paid = tape["reward"] if gamma == 1 else tape["reward"] * gamma ** tape["age"]
        returns = np.bincount(np.cumsum(ends) - ends, paid, ends.sum() + 1)
        returns[0] += unfinished
        finished.append(returns[:-1])
        unfinished = returns[-1]
        if (strange := fixed.is_unmet(tape["state"])) is not None:
            unmet.append(int(strange.sum()))

    with nullcontext() if time_limit == problem.time_limit else run.connection.without_own_limit():
        if wanted is None:
            fewest = BRIEF_PILOT if steps is not None and run.interpreted else PILOT
            play(run, Budget(NEVER, fewest, None), add_up)
            wanted = affordable(run, steps)
        play(run, Budget(NEVER, wanted, None), add_up)
    if kept is not None:
        kept.append(np.concatenate(finished))
    details = {"gamma": gamma, "time_limit": time_limit, "episodes": wanted, "seed": seed}
    estimate = estimate_from(
        np.concatenate(finished), details | ({"unmet_share": sum(unmet) / run.steps} if unmet else {})
    )
    if not any(unmet):
        return estimate
    note = f"{sum(unmet):,} of {run.steps:,} steps were in states that the policy never met"
    return replace(estimate, note="; ".join(filter(None, (estimate.note, note))))


def affordable(run: Run, steps: int | None = None) -> int:
    """The episodes that take a few seconds in all, or at most `steps`, from a run that has had its pilot."""
    usual, most = (200_000, 10_000) if run.interpreted else (10_000_000, 100_000)
    return min(max(run.episodes, min(steps or usual, usual) * run.episodes // run.steps), most)


def estimate_from(returns: np.ndarray, details: dict[str, Any]) -> Estimate:
    low, high, count = float(returns.min()), float(returns.max()), len(returns)
    if low == high:
        note = (
            f"all {count:,} episodes paid the same, so outcomes rarer than about 3 in {count:,} may be missed"
        )
        return Estimate(low, low, high, note=note, details=details)
    wins = int((returns == high).sum())
    if wins + (returns == low).sum() < count:
        mean, lower, upper = map(float, mean_interval(returns))
        return Estimate(mean, lower, upper, details=details)
    # With two outcomes, an interval for the share still covers where one of them is rare.
    mean, lower, upper = (low + (high - low) * share for share in share_interval(wins, count))
    return Estimate(mean, lower, upper, details=details)
