"""An off-policy rule run on logged steps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.learning.environments import ROW, Replay
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.td import DoubleQLearning, QLearning
from tabrl.learning.runtime.curves import NEVER
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.runner import Run
from tabrl.problems.connection import Connection, Request
from tabrl.problems.spaces.labels import Range


@dataclass
class _Replayed:
    """Logged steps as a problem."""

    environment: Replay
    allowed: np.ndarray
    states: Range
    actions: Range
    name = "the log"
    ran_on: Literal["table"] = "table"
    stateful = False
    model = time_limit = grid = gamma = None

    def sources(self) -> dict[str, object]:
        return {"the rows": self.environment.rows}

    def connect(self, request: Request) -> Connection:
        return Connection(self.environment, [self.states], None)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _AsLogged(Agent):
    """Learns as `agent` does, and acts as the log says."""

    agent: Agent
    rows: Replay

    def __post_init__(self) -> None:
        pass

    def rule(self, memory: Memory) -> object:
        return self.agent.rule(memory)

    def behaviour(self, memory: Memory) -> object:
        return self.rows

    def initial_values(self) -> float | np.ndarray:
        return self.agent.initial_values()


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
    if type(agent) not in (QLearning, DoubleQLearning) and not agent.replays:
        raise SettingError(
            f"A log can be replayed by QLearning, DoubleQLearning or a Custom update that does not look "
            f"ahead, not by {agent!r}."
        )
    rows = np.empty(len(state), ROW)
    rows["state"], rows["action"], rows["reward"], rows["successor"] = state, action, reward, successor
    assert (
        len(rows) and legal[state, action].all() and min(state.min(), action.min(), successor.min() + 1) >= 0
    )
    assert successor.max() < len(legal)

    log = _Replayed(Replay(rows, np.zeros(1, np.int64)), legal, Range(len(legal)), Range(legal.shape[1]))
    run = Run(log, [Player(log, _AsLogged(agent=agent, rows=log.environment), gamma)], [checks.seed(seed)])
    run.go(np.array([[steps, NEVER]]))
    return run.learners[0].greedy().q
