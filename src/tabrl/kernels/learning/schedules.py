"""Step sizes and exploration rates over time.

Their numbers are run-time data. Only the cheap shapes have types of their own, which keeps branches and
library calls out of the usual loops.
"""

import math
from typing import Any, NamedTuple

from tabrl.kernels.jit import by_type, inline

POWER, LINEAR, EXPONENTIAL = range(3)
CLOCKS = ("visit", "step", "episode")
BY_VISIT, BY_STEP, BY_EPISODE = range(3)


class Clock(NamedTuple):
    step: int
    episode: int
    endings: int  # episodes that terminated
    age: int  # steps so far in this episode


@inline
def a_step_later(clock: Clock) -> Clock:
    return Clock(clock.step + 1, clock.episode, clock.endings, clock.age + 1)


@inline
def after_last_step(clock: Clock) -> Clock:
    """For updates at a cut, which belong to the step just taken but look at the state after it."""
    return Clock(clock.step, clock.episode, clock.endings, clock.age + 1)


@by_type
def rate_at(rate: Any, clock: Clock, visits: int) -> float:
    """The rate after `visits` earlier visits. Every clock starts at 0."""
    raise NotImplementedError


class Constant(NamedTuple):
    by: int
    value: float

    def rate_at(self, clock: Clock, visits: int) -> float:
        return self.value


class OverVisits(NamedTuple):
    """start / (1 + slope × visits), where the slope may grow with the share of steps that terminated."""

    by: int
    start: float
    end: float
    slope: float
    per_ending: float

    def rate_at(self, clock: Clock, visits: int) -> float:
        slope = self.slope + self.per_ending * clock.endings / max(
            clock.step - clock.age, 1
        )  # fixed in an episode
        return _hyperbola(self, slope * visits)


class OverSteps(NamedTuple):
    """start / (1 + slope × steps)."""

    by: int
    start: float
    end: float
    slope: float

    def rate_at(self, clock: Clock, visits: int) -> float:
        return _hyperbola(self, self.slope * clock.step)


@inline
def _hyperbola(rate: Any, time: float) -> float:
    value = rate.start / (1 + time)
    return value if value > rate.end else rate.end


class Decay(NamedTuple):
    by: int
    start: float
    end: float
    shape: int
    scale: float
    power: float

    def rate_at(self, clock: Clock, visits: int) -> float:
        ticks = visits if self.by == BY_VISIT else clock.step if self.by == BY_STEP else clock.episode
        time = ticks / self.scale
        if self.shape == LINEAR:
            return self.end if time >= 1 else self.start + (self.end - self.start) * time
        if self.shape == POWER and self.power == -0.5:
            return max(self.end, self.start / math.sqrt(1 + time))
        exponent = self.power * (math.log(1 + time) if self.shape == POWER else time)
        return max(self.end, self.start * math.exp(exponent))


class Opening(NamedTuple):
    """1 on an episode's first step, for exploring starts, and `later` after it."""

    later: Any

    def rate_at(self, clock: Clock, visits: int) -> float:
        return rate_at(self.later, clock, visits) if clock.age else 1.0


Rate = Constant | OverVisits | OverSteps | Decay
