"""Step sizes and exploration rates over time.

Their numbers are run-time data. Only the cheap shapes have types of their own, which keeps branches and
library calls out of the usual loops.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import seldom, signed, u
from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.elementary import Raiser, exp, raised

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


@by_type
def happens(rate: Any, clock: Clock, visits: int, word: np.uint64) -> bool:
    """Whether the random `word` falls below the rate."""
    return signed(word >> u(11)) < _threshold(rate, clock, visits)


@inline
def _threshold(rate: Any, clock: Clock, visits: int) -> int:
    return signed(rate_at(rate, clock, visits) * 2.0**53)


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


class PowerLaw(NamedTuple):
    """start × (1 + slope × t) to a small negative power."""

    by: int
    end: float
    slope: float
    raiser: Raiser

    def rate_at(self, clock: Clock, visits: int) -> float:
        value = raised(self.raiser, 1 + self.slope * _ticks(self, clock, visits))
        return value if value > self.end else self.end


class Decay(NamedTuple):
    by: int
    start: float
    end: float
    shape: int
    scale: float
    power: float

    def rate_at(self, clock: Clock, visits: int) -> float:
        time = _ticks(self, clock, visits) / self.scale
        if self.shape == LINEAR:
            return self.end if time >= 1 else self.start + (self.end - self.start) * time
        return max(
            self.end, self.start * exp(self.power * (math.log(1 + time) if self.shape == POWER else time))
        )


@inline
def _ticks(rate: Any, clock: Clock, visits: int) -> int:
    return visits if rate.by == BY_VISIT else clock.step if rate.by == BY_STEP else clock.episode


BRACKET = np.dtype([("stretch", "i8"), ("low", "i8"), ("high", "i8")])
_STRETCH = 8  # bits of steps


class Bracketed(NamedTuple):
    """A chance that goes by the step or the episode, with its range over the current stretch of the run.

    Schedules are monotonic, so nearly every word falls outside that range, and the chance is seldom computed.
    """

    rate: Any
    bracket: np.ndarray  # BRACKET

    def rate_at(self, clock: Clock, visits: int) -> float:
        return rate_at(self.rate, clock, visits)

    def happens(self, clock: Clock, visits: int, word: np.uint64) -> bool:
        known, drawn = self.bracket[0], signed(word >> u(11))
        stretch = clock.step >> _STRETCH if self.rate.by == BY_STEP else clock.episode
        if seldom(stretch != known.stretch):
            early = _threshold(self.rate, Clock(stretch << _STRETCH, stretch, 0, 0), 0)
            late = _threshold(self.rate, Clock(stretch + 1 << _STRETCH, stretch, 0, 0), 0)
            known.stretch, known.low, known.high = stretch, min(early, late) - 64, max(early, late) + 64
        if drawn >= known.high:
            return False
        return not seldom(drawn >= known.low) or drawn < _threshold(self.rate, clock, visits)


class Opening(NamedTuple):
    """1 on an episode's first step, for exploring starts, and `later` after it."""

    later: Any

    def rate_at(self, clock: Clock, visits: int) -> float:
        return rate_at(self.later, clock, visits) if clock.age else 1.0

    def happens(self, clock: Clock, visits: int, word: np.uint64) -> bool:
        return clock.age == 0 or happens(self.later, clock, visits, word)


Rate = Constant | OverVisits | OverSteps | PowerLaw | Decay
