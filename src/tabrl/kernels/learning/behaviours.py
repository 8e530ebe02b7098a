"""How actions are chosen. A behaviour is a NamedTuple with the methods below that it needs."""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.compiling import by_type, inline, kernel
from tabrl.kernels.learning.chance import STRIDE, below, unit
from tabrl.kernels.learning.schedules import Now, Rate, rate_at
from tabrl.kernels.learning.values import Values, u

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
            chosen = np.int64(action)  # type: ignore[assignment]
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
    epsilon: Rate
    opening: int  # this many steps of each episode are wholly random: 1 for exploring starts
    chances: np.ndarray

    def choose(self, values: Values, state: int, now: Now, word: np.uint64) -> int:
        entry, row = values.states[u(state)], state * values.width
        if unit(word) >= _epsilon(self, entry.visits, now):
            if entry.ties == 1:
                return np.int64(entry.leader)  # type: ignore[return-value]
            options, count = values.tied, entry.ties
        else:
            options, count = values.menu, values.menu_size[u(state)]
        # The product's high bits come from the word's low ones, which the test above left free.
        return np.int64(options[u(row + below(word * STRIDE, count))]) if count else NO_ACTION  # type: ignore[return-value]

    def weigh(self, values: Values, state: int, now: Now) -> None:
        entry, row, size = values.states[u(state)], state * values.width, values.menu_size[u(state)]
        epsilon = _epsilon(self, entry.visits, now)
        for place in range(size):
            self.chances[values.menu[u(row + place)]] = epsilon / size
        for place in range(entry.ties):
            self.chances[values.tied[u(row + place)]] += (1 - epsilon) / entry.ties


@inline
def _epsilon(behaviour: EpsilonGreedy, visits: int, now: Now) -> float:
    return 1.0 if now.age < behaviour.opening else rate_at(behaviour.epsilon, now, visits)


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
    cumulative: np.ndarray  # (S, A) running sums of probabilities, or empty if it is deterministic

    def choose(self, values: Values, state: int, now: Now, word: np.uint64) -> int:
        action = np.int64(self.choices[u(min(now.age, len(self.choices) - 1)), u(state)])
        if len(self.cumulative) == 0 or action < 0:
            return action  # type: ignore[return-value]
        # Bisect without branches, which would be coin flips.
        level, found, span = unit(word), 0, self.cumulative.shape[1]
        while span > 1:
            half = span >> 1
            found += half * (self.cumulative[u(state), u(found + half - 1)] <= level)
            span -= half
        return found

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
