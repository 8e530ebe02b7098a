"""`learn` on a game."""

from typing import Any

from tabrl import checks
from tabrl.games.protocol import Multiplayer
from tabrl.games.result import GameResult
from tabrl.learning.api import budget_for, control_gamma
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.session import Session


def learn_game(game: Multiplayer, lineup: Any, **run: Any) -> GameResult:
    agents = lineup if isinstance(lineup, list | tuple) else [lineup] * len(game.seats)
    players = [
        Player(seat, agent, control_gamma(game, agent, run["gamma"]))
        for seat, agent in zip(game.seats, agents, strict=True)
    ]
    budget = budget_for(game, run["steps"], run["episodes"], run["points"], run["stable"])
    return Session(game, players, checks.seed(run["seed"]), budget).result(GameResult, run["progress"])
