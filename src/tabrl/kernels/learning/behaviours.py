"""How actions are chosen. A behaviour is a NamedTuple with those of the methods below that it needs."""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import opaque, seldom, signed, u
from tabrl.kernels.jit import by_type, inline, kernel
from tabrl.kernels.learning.alias import sample
from tabrl.kernels.learning.elementary import exp, log
from tabrl.kernels.learning.q_table import (
    QTable,
    best_action,
    best_count,
    legal_action,
    legal_count,
    max_value,
    q_value,
    ranked,
    sole_best,
    state_visits,
    visits,
)
from tabrl.kernels.learning.schedules import Bracketed, Clock, Opening, Rate, happens, rate_at
from tabrl.kernels.rng import again, below, unit

NO_ACTION = -1


@by_type
def weigh(behaviour: Any, table: QTable, state: int, clock: Clock) -> None:
    """Fill `behaviour.chances` with the probability of each legal action."""


@by_type
def choose(behaviour: Any, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
    """An action drawn with the random `word`, or NO_ACTION."""
    raise NotImplementedError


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

    epsilon: Rate | Bracketed | Opening
    chances: np.ndarray

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        if happens(self.epsilon, clock, state_visits(table, state), word):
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

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        return _drawn(self.chances, _exponentials(self, table, state, clock), table, state, word)

    def weigh(self, table: QTable, state: int, clock: Clock) -> None:
        _divide(self.chances, _exponentials(self, table, state, clock), table, state)


@inline
def _exponentials(behaviour: Boltzmann, table: QTable, state: int, clock: Clock) -> float:
    """Fill `chances` up to a factor, and return their sum."""
    coldness = 1 / max(rate_at(behaviour.temperature, clock, state_visits(table, state)), 1e-300)
    count, top, total, place = legal_count(table, state), max_value(table, state), 0.0, 0
    while place < count:
        action = legal_action(table, state, place)
        behaviour.chances[u(action)] = weight = exp((q_value(table, state, action) - top) * coldness)
        total, place = total + weight, opaque(place + 1)
    return total


class UpperBound(NamedTuple):
    """Greedy on Q + c √(ln N(s) / N(s, a)), after trying every action once (Sutton & Barto, section 2.7)."""

    c: float
    chances: np.ndarray

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        top, rest, first = _upper_bounds(self, table, state)
        if seldom(not top > rest):
            return _drawn(self.chances, _mark(self.chances, top, table, state), table, state, word)
        return first

    def weigh(self, table: QTable, state: int, clock: Clock) -> None:
        top, _, _ = _upper_bounds(self, table, state)
        _divide(self.chances, _mark(self.chances, top, table, state), table, state)


@inline
def _upper_bounds(behaviour: UpperBound, table: QTable, state: int) -> tuple[float, float, int]:
    """Fill `chances` with the bounds, and return them `ranked`."""
    spread = behaviour.c * math.sqrt(log(max(state_visits(table, state), 1)))
    count, top, rest, first, place = legal_count(table, state), -np.inf, -np.inf, 0, 0
    while place < count:
        action = legal_action(table, state, place)
        tries = visits(table, state, action)
        bound = (
            np.inf if seldom(tries == 0) else q_value(table, state, action) + spread * (1 / math.sqrt(tries))
        )
        behaviour.chances[u(action)], place = bound, opaque(place + 1)
        top, rest, first = ranked(bound, action, top, rest, first)
    return top, rest, first


@inline
def _mark(chances: np.ndarray, top: float, table: QTable, state: int) -> float:
    """Replace each entry by whether it is `top`, and count those that are."""
    total = 0.0
    for place in range(legal_count(table, state)):
        action = u(legal_action(table, state, place))
        chances[action] = chances[action] == top
        total += chances[action]
    return total


@inline
def _drawn(chances: np.ndarray, total: float, table: QTable, state: int, word: np.uint64) -> int:
    """It counts the actions that the draw passes, since stopping at the right one would be mispredicted."""
    if seldom(not total > 0):
        return NO_ACTION
    last, mark, running, passed, place = legal_count(table, state) - 1, unit(word) * total, 0.0, 0, 0
    while place < last:
        running += chances[u(legal_action(table, state, place))]
        passed, place = passed + (running <= mark), opaque(place + 1)
    return legal_action(table, state, passed)


@inline
def _divide(chances: np.ndarray, total: float, table: QTable, state: int) -> None:
    for place in range(legal_count(table, state)):
        chances[u(legal_action(table, state, place))] /= total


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
