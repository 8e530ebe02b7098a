"""Each player's return by simulation, with a 95% interval."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from tabrl import checks
from tabrl.games.protocol import Multiplayer
from tabrl.kernels.learning.games import Played, Scored
from tabrl.learning import simulation
from tabrl.learning.agents.td import TD
from tabrl.learning.runtime.curves import NEVER
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.runner import Run
from tabrl.results.estimate import Estimate


def simulate(
    game: Multiplayer,
    policies: Sequence[object],
    gamma: float,
    time_limit: int | None,
    episodes: float | None,
    seed: int | None,
) -> list[Estimate]:
    seed, seats = checks.seed(seed), game.seats
    wanted = (
        None
        if episodes is None
        else checks.count("episodes", episodes, 2, simulation.MAX_EPISODES // len(seats))
    )
    players = [
        Player(seat, TD(), gamma, FixedPolicy(seat, game.policy(given, player)))
        for player, (seat, given) in enumerate(zip(seats, policies, strict=True))
    ]
    run = Run(game, players, [seed], time_limit=time_limit or NEVER)
    run.longest_episode //= 10
    played = cast(Played, run.connection.environment)

    def returns(count: int) -> np.ndarray:
        found, weights, begun = np.zeros((count, len(seats))), np.zeros(len(seats)), np.zeros(1, np.int64)
        scored = Scored(played.rules, gamma, simulation.NEGLIGIBLE, found, weights, begun)
        run.connection.environment = played._replace(rules=scored)
        run.go(np.array([[NEVER, run.episodes + count]]))
        return found

    found = returns(wanted or simulation.PILOT)
    if wanted is None:
        wanted = simulation.affordable(run)
        found = np.concatenate([found, returns(wanted - simulation.PILOT)])
    details: dict[str, Any] = {"gamma": gamma, "time_limit": time_limit, "episodes": wanted, "seed": seed}
    return [simulation.estimate_from(column, dict(details)) for column in found.T]
