"""Choosing a policy by replaying a log through Q-learning."""

from typing import Any

import numpy as np

from tabrl import checks
from tabrl.learning.agents.names import as_agent
from tabrl.learning.replay import replay
from tabrl.logs.improvement import without_loops
from tabrl.logs.log import Log
from tabrl.logs.model import KEEP, Model
from tabrl.logs.steps import UNSEEN


class Replayer:
    def __init__(self, log: Log, agent: Any, steps: float | None, seed: int) -> None:
        self.log, self.agent, self.seed = log, as_agent(agent, "learn"), seed
        self.steps = max(2_000_000, 20 * len(log)) if steps is None else checks.count("steps", steps)

    def __call__(self, model: Model, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each state's greedy pair, and each pair's value, from `rows` or else the whole log."""
        log, seen = self.log, model.seen
        used = (log.successor != UNSEEN) & (True if rows is None else rows)
        state, successor = log.state[used], log.successor[used]
        # A state from which no step is known is not an ending: a logged state at random takes its place.
        blank = np.append(model.visits == 0, False)
        lost = blank[successor]
        successor[lost] = np.random.default_rng(self.seed).choice(state, lost.sum())
        legal = seen.table(model.count > 0)
        legal[blank[:-1], 0] = True
        steps = (state, log.action[used], log.reward[used], successor)
        table = replay(self.agent, legal, *steps, gamma=model.gamma, steps=self.steps, seed=self.seed)
        q = table[seen.state, seen.action]
        greedy = seen.best(np.where((model.count > 0) & (seen.behaviour < 1), q, -np.inf))
        return without_loops(model, greedy, np.full(seen.size, KEEP)), q
