"""`record`: a log from any problem."""

from typing import Any

import numpy as np

from tabrl.learning.rollout import rollout
from tabrl.logs.log import Log
from tabrl.logs.steps import END


def record(
    problem: Any,
    policy: Any = None,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
) -> Log:
    """Follow `policy`, by default a uniformly random one, and log every step with its propensity."""
    run = rollout(problem, policy, steps=steps, episodes=episodes, seed=seed)
    last = run.terminated | run.truncated
    last[-1] = True
    return Log(
        run.name,
        run.states,
        run.actions,
        state=run.state.astype(np.int32),
        action=run.action.astype(np.int32),
        successor=np.where(run.terminated, np.int32(END), run.next_state.astype(np.int32)),
        reward=run.reward,
        first=np.concatenate([[0], np.flatnonzero(last) + 1]),
        propensity=run.propensity,
        gamma=run.gamma,
    )
