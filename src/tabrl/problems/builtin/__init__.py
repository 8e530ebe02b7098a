"""The built-in problems."""

from collections.abc import Callable

from tabrl.problems.mdp import MDP

CATALOG: dict[str, Callable[..., MDP]] = {}
