"""The built-in problems. The first line of each one's docstring describes it to users."""

from collections.abc import Callable

from tabrl.problems.builtin.chains import maximization_bias, random_walk, river_swim
from tabrl.problems.builtin.chance import blackjack, gambler, ludo
from tabrl.problems.builtin.grids import dyna_maze, gridworld, windy_grid
from tabrl.problems.builtin.operations import airline, car_rental, forest, inventory
from tabrl.problems.mdp.model import MDP

_BUILDERS: tuple[Callable[..., MDP], ...] = (
    airline,
    blackjack,
    car_rental,
    dyna_maze,
    forest,
    gambler,
    gridworld,
    inventory,
    ludo,
    maximization_bias,
    random_walk,
    river_swim,
    windy_grid,
)
CATALOG = {build.__name__.replace("_", "-"): build for build in _BUILDERS}
