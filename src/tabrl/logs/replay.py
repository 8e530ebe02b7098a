"""Choosing a policy by replaying a log through Q-learning."""

import numpy as np

from tabrl import checks
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.names import as_agent
from tabrl.learning.replay import replay
from tabrl.logs.estimation.folds import FOLDS, Part
from tabrl.logs.improvement import without_loops
from tabrl.logs.log import Log
from tabrl.logs.model import KEEP, PairPolicy
from tabrl.logs.sample import Sample
from tabrl.logs.steps import UNSEEN

_DRAWN = 1_000_000


class Replayer:
    """`q` is each pair's value after the last replay of the whole log."""

    def __init__(self, log: Log, agent: Agent | str, steps: float | None, seed: int) -> None:
        self.agent, self.seed, self.q = as_agent(agent, "learn"), seed, np.empty(0)
        self.steps = max(2_000_000, 20 * len(log)) if steps is None else checks.count("steps", steps)

    def __call__(self, sample: Sample, part: Part, before: PairPolicy | None) -> PairPolicy:
        if sample.split is not None and before is not None:
            return before
        log, seen, model, rng = sample.log, sample.seen, part.model, np.random.default_rng(self.seed)
        used = np.flatnonzero((log.successor != UNSEEN) & part.used())
        if sample.weights is not None:  # rows are replayed as often as they weigh
            weights = sample.weights.rows[used]
            used = rng.choice(used, max(len(used), _DRAWN), p=weights / weights.sum())
        state, successor = log.state[used], log.successor[used]
        # A state from which no step is known is not an ending: a logged state at random takes its place.
        blank = np.append(model.visits == 0, False)
        lost = blank[successor]
        successor[lost] = rng.choice(state, lost.sum())
        legal = seen.table(model.count > 0)
        legal[blank[:-1], 0] = True
        steps = (state, log.action[used], log.reward[used], successor)
        table = replay(self.agent, legal, *steps, gamma=model.gamma, steps=self.steps, seed=self.seed)
        q = table[seen.state, seen.action]
        greedy = seen.best(np.where((model.count > 0) & (seen.behaviour < 1), q, -np.inf))
        self.q = q if part.number == FOLDS else self.q
        return PairPolicy.of(seen, without_loops(model, greedy, np.full(seen.size, KEEP)))
