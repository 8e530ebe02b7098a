"""An off-policy rule run on logged steps."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.learning.environments import ROW, Replay
from tabrl.kernels.learning.loop import TOTALS
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.td import DoubleQLearning, QLearning
from tabrl.learning.runtime.curves import NEVER
from tabrl.learning.runtime.runner import Run
from tabrl.problems.spaces.labels import Range


def replay(
    agent: Agent,
    legal: np.ndarray,
    state: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
    successor: np.ndarray,
    *,
    gamma: float,
    steps: int,
    seed: int | None,
) -> np.ndarray:
    """(S, A) values after `steps` random rows; -inf where not `legal`. An ending's successor is -1."""
    if type(agent) not in (QLearning, DoubleQLearning):
        raise SettingError(f"A log can be replayed by QLearning or DoubleQLearning, not by {agent!r}.")
    rows = np.empty(len(state), ROW)
    rows["state"], rows["action"], rows["reward"], rows["successor"] = state, action, reward, successor
    assert (
        len(rows) and legal[state, action].all() and min(state.min(), action.min(), successor.min() + 1) >= 0
    )
    assert successor.max() < len(legal)

    spaces: Any = SimpleNamespace(
        name="the log",
        states=Range(len(legal)),
        actions=Range(legal.shape[1]),
        allowed=legal,
        time_limit=None,
    )
    run = Run(spaces, agent, gamma, np.array([checks.seed(seed)]))
    run.world = run.behaviour = Replay(rows, np.zeros(1, np.int64))
    run.go(np.array([[steps, NEVER]]), np.zeros((1, 1), TOTALS))
    return run.greedy()[0]
