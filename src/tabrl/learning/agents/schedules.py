"""Step sizes and exploration rates that change as a run goes on."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.learning import schedules as compiled
from tabrl.kernels.learning.elementary import LARGEST_POWER, raiser
from tabrl.kernels.learning.schedules import CLOCKS, Rate
from tabrl.learning.agents.settings import Settings

By = Literal["step", "episode", "visit"]


class Schedule(Settings):
    start: float
    end: float
    by: By

    def __post_init__(self) -> None:
        self._set("start", checks.number("start", self.start, 0))
        self._set(
            "end", checks.number("end", self.end, 0, math.inf if isinstance(self, Linear) else self.start)
        )
        checks.choice("by", self.by, CLOCKS)

    def _decay(self, shape: int, scale: float = 1.0, power: float = 1.0) -> Rate:
        return compiled.Decay(CLOCKS.index(self.by), self.start, self.end, shape, float(scale), power)

    def compiled(self, gamma: float) -> Rate:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Linear(Schedule):
    """A straight line from `start` to `end`, which it reaches at t = `over` and then keeps.

    Parameters
    ----------
    start, end : float
        The first value and the last.
    over : int
        How long it takes.
    by : {"step", "episode", "visit"}
        What t counts, from 0. A visit is to the state and action for a step size, and to the state for
        exploration.

    Examples
    --------
    >>> tabrl.QLearning(epsilon=tabrl.Linear(1, 0.1, over=1e5))
    QLearning(epsilon=Linear(start=1.0, end=0.1, over=100000))
    """

    start: float
    end: float
    over: float
    by: By = "step"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("over", checks.count("over", self.over))

    def compiled(self, gamma: float) -> Rate:
        return self._decay(compiled.LINEAR, scale=self.over)


@dataclass(frozen=True, eq=False, repr=False)
class Exponential(Schedule):
    """`start * decay**t`, but never below `end`.

    Parameters
    ----------
    start : float
        The first value.
    decay : float
        The factor for each tick of t, above 0 and at most 1.
    end : float
        The least value.
    by : {"step", "episode", "visit"}
        What t counts, from 0. A visit is to the state and action for a step size, and to the state for
        exploration.

    Examples
    --------
    >>> tabrl.Sarsa(epsilon=tabrl.Exponential(1, 0.99, by="episode"))
    Sarsa(epsilon=Exponential(start=1.0, decay=0.99, by='episode'))
    """

    start: float
    decay: float
    end: float = 0.0
    by: By = "step"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("decay", checks.number("decay", self.decay, 0, 1, above=True))

    def compiled(self, gamma: float) -> Rate:
        return self._decay(compiled.EXPONENTIAL, power=math.log(self.decay))


@dataclass(frozen=True, eq=False, repr=False)
class Power(Schedule):
    """`start / (1 + t / scale)**power`, but never below `end`. `Power()` is 1/n, the sample average.

    Parameters
    ----------
    power : float
        How fast it falls. Step sizes converge with a power above 1/2 and at most 1.
    start : float
        The first value.
    scale : float
        How long it stays near `start`.
    end : float
        The least value.
    by : {"step", "episode", "visit"}
        What t counts, from 0. A visit is to the state and action for a step size, and to the state for
        exploration.

    Examples
    --------
    >>> tabrl.QLearning(alpha=tabrl.Power(0.7))
    QLearning(alpha=Power(power=0.7))
    """

    power: float = 1.0
    start: float = 1.0
    scale: float = 1.0
    end: float = 0.0
    by: By = "visit"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("power", checks.number("power", self.power, 0, above=True))
        self._set("scale", checks.number("scale", self.scale, 0, above=True))

    def compiled(self, gamma: float) -> Rate:
        if self.power == 1 and self.by == "visit":
            return compiled.OverVisits(compiled.BY_VISIT, self.start, self.end, 1 / self.scale, 0.0)
        if self.power == 1 and self.by == "step":
            return compiled.OverSteps(compiled.BY_STEP, self.start, self.end, 1 / self.scale)
        if self.power <= LARGEST_POWER and self.scale > 1e-200:
            return compiled.PowerLaw(
                CLOCKS.index(self.by), self.end, 1 / self.scale, raiser(self.start, -self.power)
            )
        return self._decay(compiled.POWER, self.scale, -self.power)


@dataclass(frozen=True, eq=False, repr=False)
class Horizon(Schedule):
    """The step size H / (H + t) by visit, where H is `factor` times the steps over which a reward matters.

    That is 1 / (1 − γ + the share of steps before this episode that terminated). An error fades only as fast
    as the step sizes add up to H, so 1/n stalls on long horizons, while a slower decay is needlessly noisy on
    short ones.

    Parameters
    ----------
    factor : float
        Above 1, step sizes stay large for longer.

    Examples
    --------
    >>> tabrl.QLearning(alpha=tabrl.Horizon(3))
    QLearning(alpha=Horizon(factor=3.0))
    """

    factor: float = 1.0
    start, end, by = 1.0, 0.0, "visit"

    def __post_init__(self) -> None:
        self._set("factor", checks.number("factor", self.factor, 0, above=True))

    def compiled(self, gamma: float) -> Rate:
        return compiled.OverVisits(compiled.BY_VISIT, 1.0, 0.0, (1 - gamma) / self.factor, 1 / self.factor)


def checked(
    name: str, value: float | Schedule, high: float = 1.0, *, above: bool = False
) -> float | Schedule:
    """A number or schedule that stays from 0 (excluded at first, if `above`) to `high`."""
    if isinstance(value, Schedule):
        checks.number(f"The start of {name}", value.start, 0, high, above=above)
        checks.number(f"The end of {name}", value.end, 0, high)
        return value
    if callable(value):
        raise SettingError(
            f"{name} is a number or a schedule (Linear, Exponential or Power), not a function."
        )
    return checks.number(name, value, 0, high, above=above)


def rate(value: float | Schedule, gamma: float) -> Rate:
    if isinstance(value, Schedule):
        return value.compiled(gamma)
    return compiled.Constant(compiled.BY_VISIT, value)


def chance(value: float | Schedule, gamma: float) -> Rate | compiled.Bracketed:
    """A rate that is only compared with random numbers, and so need not be computed for each."""
    if isinstance(value, Schedule) and value.by != "visit":
        return compiled.Bracketed(value.compiled(gamma), np.array([(-1, 0, 0)], compiled.BRACKET))
    return rate(value, gamma)
