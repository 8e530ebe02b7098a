"""How honest and how useful `fit` is, over many simulated logs from problems whose true values are known.

Run `python -m benchmarks.logs_study`. It times nothing, so its figures hold on any machine.
"""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import tabrl
from tabrl.logs.steps import UNSEEN
from tabrl.problems.resolution import model_of


def bandit(means):
    """One state, and an action for each chance of a reward of 1."""
    return tabrl.MDP.from_events(
        0,
        lambda _: range(len(means)),
        lambda _, arm: [(means[arm], 0, 1.0, True), (1 - means[arm], 0, 0.0, True)],
    )


def garnet(states, actions, ending):
    """A random model: three successors a pair, a reward for each outcome, and a fixed chance of ending."""
    rng = np.random.default_rng(0)
    successors = rng.integers(states, size=(states, actions, 3))
    chances = rng.dirichlet(np.ones(3), (states, actions)) * (1 - ending)
    rewards = rng.normal(size=(states, actions, 3))

    def events(state, action):
        for i in range(3):
            yield (
                chances[state, action, i],
                int(successors[state, action, i]),
                rewards[state, action, i],
                False,
            )
        yield ending, state, 0.0, True

    return tabrl.MDP.from_events(0, lambda _: range(actions), events)


@dataclass
class Case:
    """Logs of a behaviour that acts at random with probability `epsilon`, and otherwise optimally."""

    name: str
    build: object
    gamma: float
    sizes: tuple  # the last is ample
    epsilon: float = 1.0
    unit: str = "episodes"
    returns: tuple = (0, 1)  # the least and most that an episode can earn

    @cached_property
    def mdp(self):
        return model_of(self.build())

    @cached_property
    def best(self):
        return tabrl.solve(self.mdp, gamma=self.gamma).policy

    @cached_property
    def behaviour(self):
        uniform = self.mdp.allowed / self.mdp.allowed.sum(axis=1, keepdims=True)
        greedy = np.where(self.best.choices[:, None] >= 0, self.best.to_weights(), uniform)
        return self.epsilon * uniform + (1 - self.epsilon) * greedy

    @cached_property
    def limits(self):
        """Without a stated range, that of the least and the greatest reward, earned for ever."""
        if self.returns is not None:
            return self.returns
        rewards = tabrl.record(self.mdp, steps=1_000_000, seed=0).reward
        return rewards.min() / (1 - self.gamma), rewards.max() / (1 - self.gamma)

    def value(self, policy):
        return tabrl.evaluate(self.mdp, policy, gamma=self.gamma, time_limit=None).value

    def log(self, size, seed):
        log = tabrl.record(self.mdp, self.behaviour, seed=seed, **{self.unit: size})
        # As in a file with no column for the next state.
        successor = log.successor.copy()
        successor[log.first[1:][~log.finished] - 1] = UNSEEN
        return replace(log, successor=successor, propensity=None)

    def true_value(self, result):
        """In states that the log never showed, the policy has no answer and the old behaviour goes on."""
        weights = result.policy.to_weights()
        return self.value(np.where(weights.any(axis=1, keepdims=True), weights, self.behaviour))


CASES = [
    Case("airline", lambda: "airline", 1.0, (100, 1_000, 30_000), returns=(0, 3000)),
    Case("airline, good behaviour", lambda: "airline", 1.0, (100, 1_000, 30_000), 0.3, returns=(0, 3000)),
    Case("blackjack", lambda: "blackjack", 1.0, (300, 3_000, 100_000), returns=(-1, 1)),
    Case("FrozenLake", lambda: "FrozenLake-v1", 0.99, (300, 3_000, 50_000)),
    Case(
        "FrozenLake, γ = 1, good behaviour", lambda: "FrozenLake-v1", 1.0, (100, 1_000, 30_000), epsilon=0.3
    ),
    Case(
        "inventory, one trajectory",
        lambda: "inventory",
        0.95,
        (1_000, 10_000, 300_000),
        unit="steps",
        returns=None,
    ),
    Case(
        "random, 200 states",
        lambda: garnet(200, 4, 0.1),
        1.0,
        (100, 1_000, 20_000),
        returns=(-np.inf, np.inf),
    ),
    Case(
        "30 arms, rare clicks", lambda: bandit(np.linspace(0.002, 0.02, 30)), 1.0, (1_000, 10_000, 1_000_000)
    ),
]


def trials(case, size, repeats):
    """Shares of logs, and means as a part of the possible gain. No estimate counts as not covered."""
    logged, best = case.value(case.behaviour), case.value(case.best)
    rows = []
    for seed in range(repeats):
        log = case.log(size, seed)
        result = tabrl.fit(log, gamma=case.gamma, seed=seed)
        true, estimate, gain = case.true_value(result), result.estimate, result.gain
        shuffled = replace(log, action=np.random.default_rng(seed).permutation(log.action))
        given = tabrl.evaluate(log, case.best, gamma=case.gamma, seed=seed)
        rows.append(
            {
                "no estimate": np.isnan(estimate.value),
                "covers value": estimate.low <= true <= estimate.high,
                "covers gain": gain.low <= true - logged <= gain.high,
                "evaluate not wrong": not (given.low > best or given.high < best),
                "leaves range": estimate.low < case.limits[0] - 1e-6 or estimate.high > case.limits[1] + 1e-6,
                "no worse": true >= logged,
                "nearly no worse": true >= logged - 0.05 * (best - logged),
                "claims if shuffled": tabrl.fit(shuffled, gamma=case.gamma, seed=seed).gain.low > 0,
                "gain won": (true - logged) / (best - logged),
                "width": (estimate.high - estimate.low) / (best - logged),
                "width of gain": (gain.high - gain.low) / (best - logged),
            }
        )
    return {name: np.nanmean([row[name] for row in rows]) for name in rows[0]}


def main(repeats=100, cases=CASES):
    heading = True
    for case in cases:
        for size in case.sizes:
            figures = trials(case, size, repeats)
            if heading:
                print(f"| problem | log | {' | '.join(figures)} |\n{'|---' * (len(figures) + 2)}|")
                heading = False
            cells = " | ".join(f"{figure:.2f}" for figure in figures.values())
            print(f"| {case.name} | {size:,} {case.unit} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
