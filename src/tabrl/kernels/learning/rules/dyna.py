"""Dyna-Q (Sutton & Barto, section 8.2), with a model that also holds for random outcomes."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.learning.q_table import (
    QTable,
    pair_index,
    visits,
)
from tabrl.kernels.learning.rules.counts import ENDING, Counts, count
from tabrl.kernels.learning.rules.one_step import QRule
from tabrl.kernels.learning.rules.protocol import Transition, update
from tabrl.kernels.rng import RULE, below, draw, unit


class DynaRule(NamedTuple):
    """Q-learning on the real step, then on steps drawn from the counted model at pairs already tried."""

    learner: QRule
    planning_steps: int
    tried: np.ndarray  # pairs, in the order first tried
    tried_count: np.ndarray
    model: Counts

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        real, edges = pair_index(table, step.state, step.action), self.model.pool.entries
        if not self.model.outcomes[real] and self.tried_count[0] < len(self.tried):
            self.tried[self.tried_count[0]] = real
            self.tried_count[0] += 1
        count(self.model, table, step)
        error, word = update(self.learner, table, behaviour, step), step.word
        for _ in range(self.planning_steps):
            word = draw(word + RULE)
            pair = u(self.tried[below(word, self.tried_count[0])])
            word = draw(word + RULE)
            edge = edges[signed(self.model.outcomes[pair]) - 1]
            state, action = signed(edge.state), signed(edge.action)
            left = unit(word) * (visits(table, state, action) + (pair == real))
            while left >= edge.count and edge.next_outcome:
                left -= edge.count
                edge = edges[edge.next_outcome - 1]
            successor, reward = signed(edge.successor), edge.rewards / edge.count
            imagined = Transition(
                state,
                action,
                action,
                reward,
                successor,
                step.next_action,
                successor == ENDING,
                False,
                step.clock,
                word,
            )
            update(self.learner, table, behaviour, imagined)
        return error
