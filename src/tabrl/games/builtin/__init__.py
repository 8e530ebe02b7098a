"""The built-in games. The first line of each one's docstring describes it to users."""

from collections.abc import Callable

from tabrl.games.builtin.boards import nim, tic_tac_toe
from tabrl.games.builtin.pricing import PricingMarket
from tabrl.games.builtin.repeated import auction, prisoners_dilemma
from tabrl.games.game import Game

CATALOG: dict[str, Callable[..., Game]] = {
    "auction": auction,
    "nim": nim,
    "pricing": PricingMarket,
    "prisoners-dilemma": prisoners_dilemma,
    "tic-tac-toe": tic_tac_toe,
}
