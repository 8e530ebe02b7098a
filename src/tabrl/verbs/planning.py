"""`solve`, on a model or a game."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from tabrl.games.resolution import built, is_game
from tabrl.planning import api
from tabrl.results.solution import Solution

P = ParamSpec("P")


def _with_games(
    solve_model: Callable[Concatenate[Any, P], Solution],
) -> Callable[Concatenate[Any, P], Solution]:
    """Keeps the signature and the docstring of planning's `solve`, which knows nothing of games."""

    @wraps(solve_model, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))
    def solve(problem: Any, *rest: P.args, **settings: P.kwargs) -> Solution:
        source = built(problem)
        if not is_game(source):
            return solve_model(source, *rest, **settings)
        from tabrl.games.evaluation import solve_game

        return solve_game(source, *rest, **settings)  # type: ignore[arg-type]

    return solve  # type: ignore[return-value]  # its first parameter also has a name


solve = _with_games(api.solve)
