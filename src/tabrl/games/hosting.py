"""One game in which a person takes a seat, and policies take the others."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tabrl.games.analysis.play import Play
from tabrl.games.forms.form import IDLE
from tabrl.games.game import Game
from tabrl.games.protocol import seated

Ask = Callable[[object, list[object]], int]  # from what the person sees and may do, the place of the choice


class Turn(NamedTuple):
    actions: dict[int, object]  # of those who moved
    rewards: np.ndarray
    state: object  # that followed
    over: bool


def hosted(game: Game, policies: object, person: int, ask: Ask, seed: int) -> Iterator[Turn]:
    form, rng, seat, view = game.form, np.random.default_rng(seed), game.seats[person], game.views[person]
    given = enumerate(seated(policies, game.players, "policies"))
    play = Play(form, [None if player == person else game.full_policy(own, player) for player, own in given])
    state, steps, over = form.begin(rng), 0, False
    while not over:
        _, options, chances = play.choices(np.array([state]))
        if options[0, person] != IDLE:
            legal = np.unique(options[:, person])
            seen = seat.states[int(view.rows[state]) if view else state]
            chances = chances * (options[:, person] == legal[ask(seen, [seat.actions[own] for own in legal])])
        actions = options[rng.choice(len(options), p=chances / chances.sum())]
        state, rewards, ended = form.move(state, actions, rng)
        steps += 1
        over = ended or steps == game.time_limit
        moved = {
            player: game.actions[player][own] for player, own in enumerate(actions.tolist()) if own != IDLE
        }
        yield Turn(moved, rewards, game.states[state], over)
