"""Small repeated games."""

from functools import partial

import numpy as np

from tabrl import checks
from tabrl.games.forms.form import MAX_PLAYERS
from tabrl.games.forms.repeated import check_size
from tabrl.games.game import Game

_STRATEGIES = {  # whether to defect, by the player's own last action and then the other's
    "always-cooperate": [[0, 0], [0, 0]],
    "always-defect": [[1, 1], [1, 1]],
    "tit-for-tat": [[0, 1], [0, 1]],
    "grim": [[0, 1], [1, 1]],
    "pavlov": [[0, 1], [1, 0]],
}


def prisoners_dilemma(
    temptation: float = 5, reward: float = 3, punishment: float = 1, sucker: float = 0, memory: int = 1
) -> Game:
    """Two players cooperate or defect, round after round.

    Each earns `reward` if both cooperate and `punishment` if both defect. A lone defector earns `temptation`,
    and the other `sucker`. The state holds the last `memory` rounds, and gamma is 0.95. The named policies
    are always-cooperate, always-defect, tit-for-tat, grim (defect once anyone has) and pavlov (cooperate
    after both did the same).
    """
    payoffs = [[(reward, reward), (sucker, temptation)], [(temptation, sucker), (punishment, punishment)]]
    game = Game.repeated(
        payoffs, memory, actions=["cooperate", "defect"], gamma=0.95, name="prisoners-dilemma"
    )
    game.benchmarks = None if reward == punishment else (float(punishment), float(reward))
    names = [name for name in _STRATEGIES if memory or name.startswith("always")]
    game.strategies = {name: partial(_strategy, name, game.states.size) for name in names}
    return game


def _strategy(name: str, states: int, player: int) -> np.ndarray:
    table = np.array(_STRATEGIES[name])
    return np.resize(table.T if player else table, states)  # the last round is the state's last digit


def auction(bidders: int = 2, bids: int = 19, price: str = "first", memory: int = 0) -> Game:
    """Bidders who all value an item at 1 bid for one, round after round.

    The `bids` are evenly spaced strictly between 0 and 1. The highest wins, and pays the "first" or the
    "second" highest, as `price` says. Tied bidders share the gain equally. The state holds the last `memory`
    rounds of bids, and gamma is 0.99.
    """
    bidders, bids = checks.count("bidders", bidders, 2, MAX_PLAYERS), checks.count("bids", bids, 2)
    check_size([bids] * bidders, checks.count("memory", memory, 0))
    levels = np.arange(1, bids + 1) / (bids + 1)
    offers = np.stack(np.meshgrid(*[levels] * bidders, indexing="ij"), axis=-1)
    ranked = np.sort(offers, axis=-1)
    paid = ranked[..., -1 if checks.choice("price", price, ("first", "second")) == "first" else -2, None]
    wins = offers == ranked[..., -1:]
    payoffs = wins * (1 - paid) / wins.sum(axis=-1, keepdims=True)
    game = Game.repeated(payoffs, memory, actions=levels.round(9).tolist(), gamma=0.99, name="auction")
    game.benchmarks = (
        float(levels[0] / bidders),
        float(levels[-1] / bidders),
    )  # all bid the most, or the least
    return game
