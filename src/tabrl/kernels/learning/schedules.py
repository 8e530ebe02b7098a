"""Step sizes and exploration rates over time. They are run-time data, so they need no compiling."""

import math
from typing import NamedTuple

from tabrl.kernels.compiling import inline

CONSTANT, HORIZON, HARMONIC, ROOT, POWER, LINEAR, EXPONENTIAL = range(7)
CLOCKS = ("visit", "step", "episode")
BY_VISIT, BY_STEP, BY_EPISODE = range(3)


class Rate(NamedTuple):
    shape: int
    clock: int
    start: float
    end: float
    scale: float
    power: float


class Now(NamedTuple):
    step: int
    episode: int
    endings: int  # episodes that terminated
    age: int  # steps so far in this episode


@inline
def a_step_later(now: Now) -> Now:
    return Now(now.step + 1, now.episode, now.endings, now.age + 1)


@inline
def after_last_step(now: Now) -> Now:
    """For updates at a cut, which belong to the step just taken but look at the state after it."""
    return Now(now.step, now.episode, now.endings, now.age + 1)


@inline
def rate_at(rate: Rate, now: Now, visits: int) -> float:
    """The rate after `visits` earlier visits. Every clock starts at 0."""
    if rate.shape == CONSTANT:
        return rate.start
    if rate.shape == HORIZON:  # H / (H + visits), where scale / H = 1 - γ + endings / steps
        steps = float(now.step + 1)
        return rate.scale * steps / (rate.scale * steps + visits * (rate.power * steps + now.endings))
    time = float(visits if rate.clock == BY_VISIT else now.step if rate.clock == BY_STEP else now.episode)
    if rate.shape <= POWER:
        share = rate.scale / (rate.scale + time)
        if rate.shape != HARMONIC:
            share = math.sqrt(share) if rate.shape == ROOT else math.exp(rate.power * math.log(share))
    elif rate.shape == LINEAR:
        return rate.end if time >= rate.scale else rate.start + (rate.end - rate.start) * (time / rate.scale)
    else:
        share = math.exp(rate.power * time)
    return max(rate.end, rate.start * share)
