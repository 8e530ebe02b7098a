"""Dyna-Q (Sutton & Barto, section 8.2), with a model that also holds for random outcomes."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed
from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.rules.counts import count
from tabrl.kernels.learning.rules.one_step import QRule
from tabrl.kernels.learning.rules.protocol import Step, update
from tabrl.kernels.rng import RULE, below, draw, unit


class DynaRule(NamedTuple):
    """Q-learning on the real step, then on steps drawn from the counted model at pairs already tried."""

    learner: QRule
    planning_steps: int
    tried: np.ndarray  # pairs, in the order first tried
    tried_count: np.ndarray
    outcomes: np.ndarray
    causes: np.ndarray
    pool: np.ndarray
    used: np.ndarray

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        real = step.state * values.width + step.action
        if not self.outcomes[real] and self.tried_count[0] < len(self.tried):
            self.tried[self.tried_count[0]] = real
            self.tried_count[0] += 1
        count(self, values, step)
        error, word = update(self.learner, values, behaviour, step), step.word
        for _ in range(self.planning_steps):
            word = draw(word + RULE)
            pair = self.tried[below(word, self.tried_count[0])]
            word = draw(word + RULE)
            left = unit(word) * (values.pairs[pair].visits + (pair == real))
            edge = self.pool[self.outcomes[pair] - 1]
            while left >= edge.count and edge.next_outcome:
                left -= edge.count
                edge = self.pool[edge.next_outcome - 1]
            state, action, successor = signed(edge.state), signed(edge.action), signed(edge.successor)
            ends, reward = successor == len(values.states), edge.rewards / edge.count
            imagined: Any = (state, action, action, reward, successor, step.next_action, ends, step.now, word)
            update(self.learner, values, behaviour, Step(*imagined))
        return error
