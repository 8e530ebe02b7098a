"""A spell of random play, which shows the range of a problem's observations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabrl.errors import ProblemError
from tabrl.problems.connection import Connection, Request
from tabrl.problems.spaces import automatic
from tabrl.problems.spaces.discovered import Discovered
from tabrl.problems.spaces.keys import MISFITS, Observed
from tabrl.problems.spaces.labels import Labels


def pilot(
    connect: Callable[[Labels, Request], Connection], actions: int, read: Callable[[Any], np.ndarray]
) -> np.ndarray:
    """(steps, dimensions): the numbers that `read` takes from each observation.

    The seed is always the same, so that all runs on a problem have the same bins and can be compared.
    """
    seen: list[np.ndarray] = []
    allowed = np.ones(actions, bool)

    def note(observation: Any) -> int:
        try:
            seen.append(read(observation))
        except MISFITS:
            raise ProblemError(f"The observation {observation!r:.80} does not fit its space.") from None
        return 0

    request = Request(0, -1, lambda player, state, mask: np.copyto(allowed, mask), False, {})
    connection = connect(Discovered(Observed(note)), request)
    (reset, step), rng = connection.functions, np.random.default_rng(0)
    action, left, keeps = 0, 0, automatic.held(rng)
    for _ in range(automatic.PILOT_STEPS):
        if left == 0:
            reset(0)
            left = connection.time_limit or automatic.PILOT_STEPS
        if not (next(keeps) and allowed[action]):
            action = int(rng.choice(np.flatnonzero(allowed)))
        successor, _, signal = step(action)
        left = 0 if successor < 0 or signal else left - 1
    return np.array(seen)
