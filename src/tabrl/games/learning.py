"""`learn` on a game."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tabrl import archive, checks
from tabrl.errors import SettingError
from tabrl.files import PathLike
from tabrl.games.game import Game
from tabrl.games.lineups import Discounts, Lineup, is_agent, labels_of, players_of, seated_agent
from tabrl.games.protocol import Multiplayer, seated
from tabrl.games.resolution import game_of, viewed
from tabrl.games.result import GameResult
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.identity import inherited
from tabrl.learning.runtime.session import Progress, Session
from tabrl.problems.spaces.bins import Bins
from tabrl.results.learned import Learned
from tabrl.results.result import Result

USUAL_STEPS = 10_000_000


def joined(game: Multiplayer, labels: Sequence[str], players: list[Learned]) -> GameResult:
    """The players' results as the game's."""
    first = players[0]
    quiet, stopped_by = int(first.checkpoint["quiet_steps"]), first.details.get("stopped_by")
    ends = first.episodes > first.details["truncated_episodes"]
    return GameResult(
        players=[replace(own, method=label) for own, label in zip(players, labels, strict=True)],
        converged=stopped_by == "stable" if stopped_by else quiet >= first.steps / 10,
        quiet_steps=quiet,
        game=game if isinstance(game, Game) else None,
        last_state=-1 if ends else int(first.checkpoint["place"]["state"][0]),
    )


def game_budget(
    game: Multiplayer, steps: float | None, episodes: float | None, points: int | None, stable: float | None
) -> Budget:
    if game.endless and steps is None and episodes is not None:
        raise SettingError(f"{game.name} never ends, so give the budget in steps, not episodes.")
    usual = 100_000 if game.ran_on == "python step" else USUAL_STEPS if game.players > 1 else 1_000_000
    return Budget.of(steps, episodes, points, usual, stable)


def learn_game(
    source: object,
    lineup: Lineup,
    *,
    observe: object,
    actions: Bins | None,
    gamma: Discounts,
    steps: float | None,
    episodes: float | None,
    stable: float | None,
    seed: int | None,
    track: str | None,
    points: int | None,
    resume: GameResult | Result | PathLike | None,
    progress: Progress | None,
) -> GameResult:
    if track is not None:
        raise SettingError("track does not apply to a game. Use result.gaps(), and resume to go on.")
    game, earlier = game_of(source), _earlier(resume)
    budget = game_budget(game, steps, episodes, points, stable)
    followed = [
        None if is_agent(game, own) else own for own in seated(lineup, game.players, "agents or policies")
    ]
    if earlier is not None and len(earlier.players) != game.players:
        raise SettingError(f"The run to continue had {len(earlier.players)} players, not {game.players}.")
    game = viewed(game, observe, actions, followed, earlier.players if earlier else ())
    if earlier is not None:
        game = _as_seen_before(game, earlier.game)
        lineup, gamma, seed = _inherited(game, earlier, lineup, gamma, seed)
    before = earlier.players if earlier else []
    session = Session(game, players_of(game, lineup, gamma), checks.seed(seed), budget, earlier=before)
    labels = [own.method for own in before] or labels_of(game, lineup)
    return session.result(partial(joined, game, labels), progress)


def _earlier(resume: GameResult | Result | PathLike | None) -> GameResult | None:
    if isinstance(resume, Result):
        raise SettingError("To continue a game, give the result of the whole game, and not one player's.")
    if resume is None or isinstance(resume, GameResult):
        return resume
    return archive.read(resume, {GameResult.KIND: GameResult.from_saved})


def _as_seen_before(game: Multiplayer, before: Game | None) -> Multiplayer:
    """Private views are saved as tables, so they need not be given again."""
    if (
        isinstance(game, Game)
        and before
        and not any(game.views)
        and any(before.views)
        and before.states == game.states
    ):
        game = copy(game)
        game.views = before.views
    return game


def _inherited(
    game: Multiplayer, earlier: GameResult, lineup: Lineup, gamma: Discounts, seed: int | None
) -> tuple[list[object], list[float | None], int | None]:
    """The earlier run's lineup, discounts and seed. Those given again must be the same."""
    count = game.players
    entries, discounts = (
        seated(lineup, count, "agents or policies"),
        list[Any](seated(gamma, count, "discounts")),
    )
    for player, (result, entry) in enumerate(zip(earlier.players, entries, strict=True)):
        learns = entry is not None and is_agent(game, entry)
        agent = seated_agent(game, entry, player, result.gamma) if learns else None
        kept = inherited(result, agent, discounts[player], seed)
        if (
            entry is not None
            and not learns
            and not _follows(result, kept, FixedPolicy(game.seats[player], game.policy(entry, player)))
        ):
            raise SettingError(
                f"In the run to continue, player {player} was another: {result.method}. Leave it out."
            )
        if result.q is not None:
            entries[player] = kept["agent"]
        elif entry is None and result.policy is None:
            raise SettingError(f"To continue, give player {player} its policy again: {result.method}.")
        elif entry is None:
            entries[player] = "uniform" if kept["uniform"] else result.policy
        discounts[player] = kept["gamma"]
    return entries, discounts, earlier.seed


def _follows(result: Learned, kept: dict[str, Any], policy: FixedPolicy) -> bool:
    """Whether the player followed this policy."""
    if result.q is not None or (kept["policy"], kept["uniform"]) != (policy.mark, policy.uniform):
        return False
    return bool(policy.mark or policy.uniform) or np.allclose(
        policy.policy.to_weights(), result.policy.to_weights()
    )
