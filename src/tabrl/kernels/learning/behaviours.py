"""How actions are chosen. A behaviour is a NamedTuple with those of the methods below that it needs."""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import seldom, signed, u
from tabrl.kernels.jit import by_type, inline, kernel
from tabrl.kernels.learning.alias import sample
from tabrl.kernels.learning.q_table import (
    QTable,
    best_action,
    best_count,
    legal_action,
    legal_count,
    max_value,
    q_value,
    sole_best,
    state_visits,
    visits,
)
from tabrl.kernels.learning.schedules import Clock, Opening, Rate, rate_at
from tabrl.kernels.rng import again, below, unit

NO_ACTION = -1


@by_type
def weigh(behaviour: Any, table: QTable, state: int, clock: Clock) -> None:
    """Fill `behaviour.chances` with the probability of each legal action."""


@by_type
def choose(behaviour: Any, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
    """An action drawn with the random `word`, or NO_ACTION."""
    weigh(behaviour, table, state, clock)
    left, chosen = unit(word), NO_ACTION
    for place in range(legal_count(table, state)):
        action = legal_action(table, state, place)
        if behaviour.chances[u(action)] > 0:
            chosen = action
            left -= behaviour.chances[u(action)]
            if left < 0:
                break
    return chosen


@by_type
def expected(behaviour: Any, table: QTable, state: int, clock: Clock) -> float:
    """The state's estimated value under the behaviour."""
    weigh(behaviour, table, state, clock)
    total = 0.0
    for place in range(legal_count(table, state)):
        action = legal_action(table, state, place)
        total += behaviour.chances[u(action)] * q_value(table, state, action)
    return total


@by_type
def column(behaviour: Any, action: int) -> int:
    """The column of the table that learns from `action`."""
    return action


class EpsilonGreedy(NamedTuple):
    """Any legal action with probability ε, and otherwise one of the best (Sutton & Barto, section 2.2)."""

    epsilon: Rate | Opening
    chances: np.ndarray

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        epsilon = rate_at(self.epsilon, clock, state_visits(table, state))
        if signed(word >> u(11)) < signed(epsilon * 2.0**53):
            count = legal_count(table, state)
            return NO_ACTION if seldom(count == 0) else legal_action(table, state, below(again(word), count))
        if sole_best(table, state) >= 0:
            return sole_best(table, state)
        count = best_count(table, state)
        return NO_ACTION if seldom(count == 0) else best_action(table, state, below(again(word), count))

    def weigh(self, table: QTable, state: int, clock: Clock) -> None:
        epsilon = rate_at(self.epsilon, clock, state_visits(table, state))
        legal, best = legal_count(table, state), best_count(table, state)
        for place in range(legal):
            self.chances[u(legal_action(table, state, place))] = epsilon / legal
        for place in range(best):
            self.chances[u(best_action(table, state, place))] += (1 - epsilon) / best


class Boltzmann(NamedTuple):
    """Each action in proportion to exp(Q / temperature) (Sutton & Barto, equation 2.11)."""

    temperature: Rate
    chances: np.ndarray

    def weigh(self, table: QTable, state: int, clock: Clock) -> None:
        temperature = max(rate_at(self.temperature, clock, state_visits(table, state)), 1e-300)
        for place in range(legal_count(table, state)):
            action = legal_action(table, state, place)
            self.chances[action] = math.exp(
                (q_value(table, state, action) - max_value(table, state)) / temperature
            )
        _normalise(self.chances, table, state)


class UpperBound(NamedTuple):
    """Greedy on Q + c √(ln N(s) / N(s, a)), after trying every action once (Sutton & Barto, section 2.7)."""

    c: float
    chances: np.ndarray

    def weigh(self, table: QTable, state: int, clock: Clock) -> None:
        top, spread = -np.inf, math.log(max(state_visits(table, state), 1))
        for place in range(legal_count(table, state)):
            action = legal_action(table, state, place)
            tries = visits(table, state, action)
            self.chances[action] = (
                q_value(table, state, action) + self.c * math.sqrt(spread / tries) if tries else np.inf
            )
            top = max(top, self.chances[action])
        for place in range(legal_count(table, state)):
            action = legal_action(table, state, place)
            self.chances[action] = self.chances[action] == top
        _normalise(self.chances, table, state)


@inline
def _normalise(chances: np.ndarray, table: QTable, state: int) -> None:
    total = 0.0
    for place in range(legal_count(table, state)):
        total += chances[legal_action(table, state, place)]
    for place in range(legal_count(table, state)):
        chances[legal_action(table, state, place)] /= total


class Follow(NamedTuple):
    """A given policy. The table then holds state values, in one column."""

    choices: np.ndarray  # (T, S), T = 1 unless it depends on time; NO_ACTION where it has no answer
    slots: np.ndarray  # an alias table of each state's actions, or empty if it is deterministic
    actions: int

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        action = signed(self.choices[u(min(clock.age, len(self.choices) - 1)), u(state)])
        if len(self.slots) == 0 or seldom(action < 0):
            return action
        return sample(self.slots, state * self.actions, self.actions, word)[0]

    def expected(self, table: QTable, state: int, clock: Clock) -> float:
        return max_value(table, state)

    def column(self, action: int) -> int:
        return 0


@kernel
def tabulate(behaviour: Any, table: QTable, clock: Clock, weights: np.ndarray) -> None:
    """Write the behaviour's probabilities into the zeroed (S, A) `weights`."""
    for state in range(len(weights)):
        weigh(behaviour, table, state, clock)
        for place in range(legal_count(table, state)):
            action = legal_action(table, state, place)
            weights[state, action] = behaviour.chances[action]
