"""The learner of Calvano, Calzolari, Denicolò and Pastorello (2020), by the paper's own settings."""

import math
from dataclasses import dataclass

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.games.forms.repeated import RepeatedForm
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.schedules import Exponential
from tabrl.learning.agents.td import QLearning

_ELSEWHERE = "The pricing market's agent needs a repeated game and a gamma below 1. Use QLearning here."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PricingAgent(Agent):
    """It stands for a `QLearning` whose first values depend on the seat that it is given."""

    controls = True
    alpha: float = 0.15
    beta: float = 4e-6

    def __post_init__(self) -> None:
        self._set("alpha", checks.number("alpha", self.alpha, 0, 1, above=True))
        self._set("beta", checks.number("beta", self.beta, 0, 700))

    def seated(self, form: object, player: int, gamma: float) -> QLearning:
        if not isinstance(form, RepeatedForm) or gamma == 1:
            raise SettingError(_ELSEWHERE)
        initial = form.against_uniform[player][None] / (1 - gamma)
        return QLearning(alpha=self.alpha, epsilon=Exponential(1.0, math.exp(-self.beta)), initial=initial)

    def rule(self, memory: Memory) -> object:
        raise SettingError(_ELSEWHERE)
