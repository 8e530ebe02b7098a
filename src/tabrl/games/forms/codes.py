"""Joint actions as the single numbers in which the loop hands them to Python."""

import math
from collections.abc import Sequence

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.spaces.labels import Labels


def bases_of(actions: Sequence[Labels]) -> tuple[int, ...]:
    """For `kernels.learning.games.Coded`."""
    bases = tuple(own.size + 1 for own in actions)
    if math.prod(bases) > checks.MAX_COUNT:
        raise ProblemError(
            f"The players have too many joint actions to be stepped from Python: the limit is "
            f"{checks.MAX_COUNT:.1e}. Use fewer players or actions."
        )
    return bases


def decoded(code: int, bases: Sequence[int]) -> list[int]:
    """Each player's action, or IDLE."""
    actions = []
    for base in reversed(bases):
        code, digit = divmod(code, base)
        actions.append(digit - 1)
    return actions[::-1]
