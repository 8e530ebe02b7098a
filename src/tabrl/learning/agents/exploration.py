"""Ways to explore other than ε-greedy."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.kernels.learning.behaviours import Boltzmann, UpperBound
from tabrl.learning.agents.schedules import Schedule, checked, rate
from tabrl.learning.agents.settings import Settings


class Exploration(Settings):
    def compiled(self, gamma: float, chances: np.ndarray) -> Any:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Softmax(Exploration):
    """Take each action in proportion to exp(Q / temperature).

    Parameters
    ----------
    temperature : float or schedule
        In units of value. Near 0 it is greedy, and far above the values' differences it is uniform.

    Examples
    --------
    >>> tabrl.Sarsa(exploration=tabrl.Softmax(0.5))
    Sarsa(exploration=Softmax(temperature=0.5))
    """

    temperature: float | Schedule = 1.0

    def __post_init__(self) -> None:
        self._set("temperature", checked("temperature", self.temperature, math.inf, above=True))

    def compiled(self, gamma: float, chances: np.ndarray) -> Any:
        return Boltzmann(rate(self.temperature, gamma), chances)


@dataclass(frozen=True, eq=False, repr=False)
class UCB(Exploration):
    """Try each action once, then take the best Q + c √(ln N(s) / N(s, a)).

    Parameters
    ----------
    c : float
        The size of the bonus, in units of value.

    Examples
    --------
    >>> tabrl.QLearning(exploration=tabrl.UCB(2))
    QLearning(exploration=UCB(c=2.0))
    """

    c: float = 1.0

    def __post_init__(self) -> None:
        self._set("c", checks.number("c", self.c, 0))

    def compiled(self, gamma: float, chances: np.ndarray) -> Any:
        return UpperBound(self.c, chances)
