"""A plain posterior sampler, the default agent's peer for regret. It shares no code with tabrl.

It draws a model from the posterior, solves it, follows its policy for a while, and draws again. A pair's
successors have a light Dirichlet prior, spread evenly over the states and the ending. Its mean
reward has a normal prior, whose centre and width come from the true rewards: the peer is told their range.
"""

import numba
import numpy as np

PRIOR = 0.25  # in samples
STICKS = 3  # the prior's weight is drawn by stick-breaking; the last piece, 1/25 on average, takes the rest
GROWTH = 0.01  # a model is followed for a horizon, or this share of the steps so far if that is longer
MOST_PATIENT = 0.999  # drawn models hold loops that pay, so they need a discount


def visits(mdp, gamma, marks, seed):
    """(marks, S, A): how often the sampler had taken each action after each number of steps in `marks`."""
    first = mdp.dense_indptr.astype(np.int64)
    paid = np.repeat(mdp.reward.ravel(), np.diff(first)) if mdp.outcome_reward is None else mdp.outcome_reward
    model = first, mdp.successor.astype(np.int64), mdp.probability.copy(), paid.copy(), np.cumsum(mdp.start)
    limit, rng = mdp.time_limit or max(marks), np.random.default_rng(seed)
    return _run(model, mdp.allowed.copy(), limit, min(gamma, MOST_PATIENT), np.array(marks), rng)


@numba.njit(cache=True)
def _run(model, allowed, limit, gamma, marks, rng):
    first, successor, probability, paid, starts = model
    states, actions = allowed.shape
    counts, found = np.zeros(len(paid)), np.zeros((len(marks), states, actions))
    tries, values, policy = np.zeros(allowed.shape), np.zeros(states + 1), np.zeros(states, np.int64)
    state, age, step, due = states, 0, 0, 0
    for point, mark in enumerate(marks):
        while step < mark:
            if step >= due:
                _solve(_draw(model, counts, rng), allowed, gamma, values, policy)
                due = step + int(max(min(1 / (1 - gamma), 100), GROWTH * step))
            if state == states or age == limit:
                state, age = np.searchsorted(starts, rng.random() * starts[-1]), 0
            pair = state * actions + policy[state]
            outcome, left = first[pair], rng.random()
            while outcome < first[pair + 1] - 1 and left >= probability[outcome]:
                outcome, left = outcome + 1, left - probability[outcome]
            counts[outcome] += 1
            tries[state, policy[state]] += 1
            state, age, step = successor[outcome], age + 1, step + 1
        found[point] = tries
    return found


@numba.njit(cache=True)
def _draw(model, counts, rng):
    """A sparse model from the posterior. Only outcomes that were counted are read from the true one."""
    first, successor, _, paid, starts = model
    pairs, centre, width = len(first) - 1, (paid.max() + paid.min()) / 2, (paid.max() - paid.min()) / 2
    rows, rewards = np.zeros(pairs + 1, np.int64), np.zeros(pairs)
    targets, chances = np.empty(len(paid) + STICKS * pairs, np.int64), np.empty(len(paid) + STICKS * pairs)
    for pair in range(pairs):
        end = rows[pair]
        samples, total, squares = 1.0, centre, centre**2 + width**2
        for outcome in range(first[pair], first[pair + 1]):
            count = counts[outcome]
            if count > 0:
                targets[end], chances[end] = successor[outcome], rng.standard_gamma(count)
                end, samples = end + 1, samples + count
                total, squares = total + count * paid[outcome], squares + count * paid[outcome] ** 2
        left = rng.standard_gamma(PRIOR)
        for stick in range(STICKS):
            chances[end] = left * rng.beta(1.0, PRIOR) if stick < STICKS - 1 else left
            targets[end] = int(rng.random() * (len(starts) + 1))
            end, left = end + 1, left - chances[end]
        chances[rows[pair] : end] /= chances[rows[pair] : end].sum()
        mean = total / samples
        rewards[pair] = rng.normal(mean, np.sqrt(max(squares / samples - mean**2, 0.0) / samples))
        rows[pair + 1] = end
    return rows, targets, chances, rewards


@numba.njit(cache=True)
def _solve(drawn, allowed, gamma, values, policy):
    """Gauss–Seidel value iteration, from the last model's values."""
    rows, targets, chances, rewards = drawn
    states, actions = allowed.shape
    for _ in range(1000):
        change = 0.0
        for state in range(states):
            best = -np.inf
            for action in range(actions):
                if allowed[state, action]:
                    pair, ahead = state * actions + action, 0.0
                    for place in range(rows[pair], rows[pair + 1]):
                        ahead += chances[place] * values[targets[place]]
                    if rewards[pair] + gamma * ahead > best:
                        best, policy[state] = rewards[pair] + gamma * ahead, action
            change, values[state] = max(change, abs(best - values[state])), best
        if change <= 1e-5 * np.abs(values).max():
            break
