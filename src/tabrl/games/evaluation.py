"""`evaluate` and `solve` on a game."""

from typing import Any, Literal

from tabrl import checks
from tabrl.errors import ProblemError, SettingError
from tabrl.games.analysis import gains
from tabrl.games.analysis.minimax import minimax
from tabrl.games.game import Game
from tabrl.games.protocol import Multiplayer, seated
from tabrl.games.resolution import game_of, viewed
from tabrl.results.estimate import Estimate
from tabrl.results.solution import Solution


def evaluate_game(
    source: object,
    policies: object,
    *,
    gamma: float | None,
    time_limit: int | Literal["own"] | None,
    episodes: float | None,
    per_step: bool,
    seed: int | None,
) -> list[Estimate]:
    given = seated("uniform" if policies is None else policies, game_of(source).players, "policies")
    game = viewed(source, followed=given)
    if per_step:
        if gamma not in (None, 1) or episodes is not None or time_limit not in ("own", None):
            raise SettingError("A game's reward per step takes no gamma, episodes or time_limit.")
        known = _known(game, "The reward per step")
        profile = [known.full_policy(own, player) for player, own in enumerate(given)]
        return [Estimate.exactly(own, per="step") for own in gains.rewards_per_step(known.form, profile)]

    gamma = checks.discount(gamma, 1.0 if game.gamma is None else game.gamma)
    limit = game.seats[0].time_limit if time_limit == "own" else time_limit
    limit = None if limit is None else checks.count("time_limit", limit)
    if gamma == 1 and limit is None and game.endless:
        raise SettingError(f"{game.name} never ends. Give a gamma below 1, a time_limit, or per_step=True.")
    # With turns, a discount counts a player's own moves and a limit everyone's, and no one model has both.
    if (
        isinstance(game, Game)
        and game.ran_on == "table"
        and (limit is None or gamma == 1 or game.form.movers is None)
    ):
        profile = [game.full_policy(own, player) for player, own in enumerate(given)]
        values = (
            gains.value(game.form, profile, player, game.form.start(), gamma, limit)
            for player in range(game.players)
        )
        return [Estimate.exactly(value, gamma=gamma, time_limit=limit) for value in values]
    from tabrl.games.simulation import simulate

    return simulate(game, given, gamma, limit, episodes, seed)


def solve_game(
    source: object,
    *,
    gamma: float | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    **others: Any,
) -> Solution:
    for name, value in others.items():
        if value is not None and value is not False:
            raise SettingError(f"{name} does not apply to solving a game.")
    known = _known(game_of(source), "solve")
    return minimax(
        known.form,
        known.name,
        checks.discount(gamma, 1.0 if known.gamma is None else known.gamma),
        None if tol is None else checks.number("tol", tol, 0, above=True),
        None if max_iterations is None else checks.count("max_iterations", max_iterations),
    )


def _known(game: Multiplayer, who: str) -> Game:
    if not isinstance(game, Game):
        raise ProblemError(
            f"{who} needs a game's rules, and {game.name} can only be played. Use Game.from_events."
        )
    return game
