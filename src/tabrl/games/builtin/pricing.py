"""Firms that set prices against logit demand, period after period.

Firm i sells exp((a − pᵢ)/μ) / (1 + Σⱼ exp((a − pⱼ)/μ)) and earns pᵢ − c on each unit. The defaults are those
of Calvano, Calzolari, Denicolò and Pastorello, "Artificial Intelligence, Algorithmic Pricing, and Collusion",
American Economic Review 110(10), 2020.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from tabrl import checks
from tabrl.games.forms.form import MAX_PLAYERS
from tabrl.games.forms.repeated import RepeatedForm, check_size
from tabrl.games.game import Game

if TYPE_CHECKING:
    from tabrl.learning.agents.agent import Agent


class PricingMarket(Game):
    """Firms set prices against logit demand, and remember the last ones.

    The defaults are those of Calvano, Calzolari, Denicolò and Pastorello (2020), and so is `gamma`, 0.95.
    An action is a price. `tabrl.make("pricing")` builds the same market.

    Parameters
    ----------
    firms : int
        The number of players.
    prices : int
        How many evenly spaced prices each can choose from.
    memory : int
        How many periods' prices make up the state.
    quality, cost : float
        Each product's appeal over buying nothing, and what a unit costs to make.
    mu : float
        How much the products differ. Near 0, buyers all go to the cheapest.
    margin : float
        How far the prices reach below the Nash price and above the monopoly price, as a share of that gap.

    Attributes
    ----------
    nash_price, nash_profit : float
        Each firm's price and profit in the equilibrium of a single period.
    monopoly_price, monopoly_profit : float
        The same where the firms maximise their joint profit.

    Examples
    --------
    >>> market = tabrl.PricingMarket()
    >>> round(market.nash_price, 5), round(market.monopoly_price, 5)
    (1.47293, 1.92498)
    """

    def __init__(
        self,
        firms: int = 2,
        prices: int = 15,
        memory: int = 1,
        quality: float = 2.0,
        cost: float = 1.0,
        mu: float = 0.25,
        margin: float = 0.1,
    ) -> None:
        firms, count = checks.count("firms", firms, 2, MAX_PLAYERS), checks.count("prices", prices, 2)
        check_size([count] * firms, checks.count("memory", memory, 0))
        self._quality, self._cost = checks.number("quality", quality), checks.number("cost", cost)
        self._mu = checks.number("mu", mu, 0, above=True)
        self.nash_price, self.monopoly_price = self._price(firms, 1), self._price(firms, firms)
        self.nash_profit, self.monopoly_profit = (
            float(self._profits(np.full(firms, price))[0]) for price in (self.nash_price, self.monopoly_price)
        )
        reach = checks.number("margin", margin, 0) * (self.monopoly_price - self.nash_price)
        self.prices = np.linspace(self.nash_price - reach, self.monopoly_price + reach, count)
        payoffs = self._profits(np.stack(np.meshgrid(*[self.prices] * firms, indexing="ij"), axis=-1))
        self._adopt(RepeatedForm(payoffs, memory, self.prices.round(5).tolist()), "pricing", 0.95)
        self.benchmarks = self.nash_profit, self.monopoly_profit
        self.usual_agent = "PricingAgent()"

    @staticmethod
    def agent(alpha: float = 0.15, beta: float = 4e-6) -> Agent:
        """The paper's Q-learner, which is also this game's default, and can play any repeated game.

        Each action starts at what it would earn for ever against rivals who choose at random.

        Parameters
        ----------
        alpha : float
            The step size.
        beta : float
            How fast exploration fades: after t steps, ε is exp(−`beta` t).
        """
        from tabrl.games.builtin.pricing_agent import PricingAgent

        return PricingAgent(alpha=alpha, beta=beta)

    def _shares(self, prices: np.ndarray) -> np.ndarray:
        appeal = (self._quality - prices) / self._mu
        total = np.logaddexp.reduce(appeal, axis=-1, keepdims=True, initial=0.0)
        return np.asarray(np.exp(appeal - total))

    def _profits(self, prices: np.ndarray) -> np.ndarray:
        profits: np.ndarray = (prices - self._cost) * self._shares(prices)
        return profits

    def _price(self, firms: int, owned: int) -> float:
        """The common price at which an owner of `owned` firms would not move: (p − c)(1 − its share) = μ."""
        from scipy.optimize import brentq

        def excess(price: float) -> float:
            return float(
                (price - self._cost) * (1 - owned * self._shares(np.full(firms, price))[0]) - self._mu
            )

        highest = max(self._quality, self._cost) + self._mu * (2 + math.log(firms)) * 2
        return float(brentq(excess, self._cost, highest, xtol=1e-14))
