"""Approximate dynamic programming: full backups along simulated trajectories."""

import numpy as np
from numpy import ndarray as Array

from tabrl.kernels.planning.backups import q_value, span
from tabrl.kernels.planning.tiers import u


def follow(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    epsilon: float,
    length: int,
    v: Array,
    visits: Array,
    starts: Array,
    draws: Array,
    state: int,
    age: int,
) -> tuple[int, int]:
    """Take a step for each row of three uniform `draws`. Returns the `state` and `age` to go on from.

    A trajectory that has ended, or is `length` steps old, begins again at that step's entry of `starts`.
    """
    for step in range(len(draws)):
        if state == len(visits) or age == length:
            state, age = starts[step], 0
        exploring = draws[step, 0] < epsilon
        top, chosen, candidates, draw = -np.inf, u(0), 0, draws[step, 1]
        for pair in span(state_indptr, u(state)):
            if reward[pair] == -np.inf:
                continue
            value = q_value(indptr, successor, probability, reward, gamma, v, pair)
            if value > top and not exploring:
                candidates, draw = 0, draws[step, 1]
            if value >= top or exploring:  # each candidate is equally likely; what is left of the draw is too
                candidates += 1
                draw *= candidates
                if draw < 1:
                    chosen = pair
                draw -= np.floor(draw)
            top = max(top, value)
        v[state] = top
        visits[state] += 1
        age += 1
        draw = draws[step, 2]
        for outcome in span(indptr, chosen):
            state = int(successor[outcome])
            draw -= probability[outcome]
            if draw < 0:
                break
    return state, age
