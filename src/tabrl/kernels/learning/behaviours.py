"""How actions are chosen. A behaviour is a NamedTuple with the methods below that it needs."""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import seldom, signed, u
from tabrl.kernels.jit import by_type, inline, kernel
from tabrl.kernels.learning.alias import sample
from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.schedules import Now, Opening, Rate, rate_at
from tabrl.kernels.rng import again, below, unit

NO_ACTION = -1


@by_type
def weigh(behaviour: Any, values: Values, state: int, now: Now) -> None:
    """Fill `behaviour.chances` with the probability of each action on the state's menu."""


@by_type
def choose(behaviour: Any, values: Values, state: int, now: Now, word: np.uint64) -> int:
    """An action drawn with the random `word`, or NO_ACTION."""
    weigh(behaviour, values, state, now)
    left, chosen = unit(word), NO_ACTION
    for place in range(values.menu_size[state]):
        action = values.menu[state * values.width + place]
        if behaviour.chances[action] > 0:
            chosen = signed(action)
            left -= behaviour.chances[action]
            if left < 0:
                break
    return chosen


@by_type
def expected(behaviour: Any, values: Values, state: int, now: Now) -> float:
    """The state's estimated value under the behaviour."""
    weigh(behaviour, values, state, now)
    total, row = 0.0, state * values.width
    for place in range(values.menu_size[state]):
        action = values.menu[u(row + place)]
        total += behaviour.chances[action] * values.pairs[u(row + action)].q
    return total


@by_type
def column(behaviour: Any, action: int) -> int:
    """The column of the table that learns from `action`."""
    return action


class EpsilonGreedy(NamedTuple):
    epsilon: Rate | Opening
    chances: np.ndarray

    def choose(self, values: Values, state: int, now: Now, word: np.uint64) -> int:
        entry = values.states[u(state)]
        explores = signed(word >> u(11)) < signed(rate_at(self.epsilon, now, entry.visits) * 2.0**53)
        if explores:
            options, count = values.menu, values.menu_size[u(state)]
        elif entry.leader >= 0:
            return signed(entry.leader)
        else:
            options, count = values.tied, entry.ties
        if seldom(count == 0):
            return NO_ACTION
        return signed(options[u(state * values.width + below(again(word), count))])

    def weigh(self, values: Values, state: int, now: Now) -> None:
        entry, row, size = values.states[u(state)], state * values.width, values.menu_size[u(state)]
        epsilon = rate_at(self.epsilon, now, entry.visits)
        for place in range(size):
            self.chances[values.menu[u(row + place)]] = epsilon / size
        for place in range(entry.ties):
            self.chances[values.tied[u(row + place)]] += (1 - epsilon) / entry.ties


class Boltzmann(NamedTuple):
    temperature: Rate
    chances: np.ndarray

    def weigh(self, values: Values, state: int, now: Now) -> None:
        entry, row = values.states[state], state * values.width
        temperature = max(rate_at(self.temperature, now, entry.visits), 1e-300)
        for place in range(values.menu_size[state]):
            action = values.menu[row + place]
            self.chances[action] = math.exp((values.pairs[row + action].q - entry.top) / temperature)
        _normalise(self.chances, values, state)


class UpperBound(NamedTuple):
    """Greedy on q + c √(ln N(s) / N(s, a)), after trying every action once."""

    c: float
    chances: np.ndarray

    def weigh(self, values: Values, state: int, now: Now) -> None:
        row, top = state * values.width, -np.inf
        spread = math.log(max(values.states[state].visits, 1))
        for place in range(values.menu_size[state]):
            action = values.menu[row + place]
            pair = values.pairs[row + action]
            self.chances[action] = (
                pair.q + self.c * math.sqrt(spread / pair.visits) if pair.visits else np.inf
            )
            top = max(top, self.chances[action])
        for place in range(values.menu_size[state]):
            action = values.menu[row + place]
            self.chances[action] = self.chances[action] == top
        _normalise(self.chances, values, state)


@inline
def _normalise(chances: np.ndarray, values: Values, state: int) -> None:
    total, row = 0.0, state * values.width
    for place in range(values.menu_size[state]):
        total += chances[values.menu[row + place]]
    for place in range(values.menu_size[state]):
        chances[values.menu[row + place]] /= total


class Follow(NamedTuple):
    """A given policy. The table then holds state values, in one column."""

    choices: np.ndarray  # (T, S), T = 1 unless it depends on time; NO_ACTION where it has no answer
    slots: np.ndarray  # an alias table of each state's actions, or empty if it is deterministic
    actions: int

    def choose(self, values: Values, state: int, now: Now, word: np.uint64) -> int:
        action = signed(self.choices[u(min(now.age, len(self.choices) - 1)), u(state)])
        if len(self.slots) == 0 or seldom(action < 0):
            return action
        return sample(self.slots, state * self.actions, self.actions, word)[0]

    def expected(self, values: Values, state: int, now: Now) -> float:
        return values.states[state].top

    def column(self, action: int) -> int:
        return 0


@kernel
def tabulate(behaviour: Any, values: Values, now: Now, weights: np.ndarray) -> None:
    """Write the behaviour's probabilities into the zeroed (S, A) `weights`."""
    for state in range(len(weights)):
        weigh(behaviour, values, state, now)
        for place in range(values.menu_size[state]):
            action = values.menu[state * values.width + place]
            weights[state, action] = behaviour.chances[action]
