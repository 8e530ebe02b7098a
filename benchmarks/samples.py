"""Steps until the median run's policy is within 2% of optimal: the default agent against tuned Q-learning."""

from dataclasses import replace
from itertools import product
from statistics import geometric_mean

import gymnasium as gym
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import tabrl
from benchmarks.common import header, row

# The best of many settings is partly lucky, so it is measured again on other seeds.
TUNING_SEEDS, FRESH_SEEDS = range(11), range(1000, 1031)
CHECKPOINTS = sorted({round(20 * 1.2**power) for power in range(73)})  # up to ten million steps


def table(name, **arguments):
    return tabrl.MDP.from_gymnasium(gym.make(name, **arguments))


def lake(size, seed):
    return table("FrozenLake8x8-v1", desc=generate_random_map(size, 0.85, seed))


def rescaled(mdp, factor):
    paid = None if mdp.outcome_reward is None else mdp.outcome_reward * factor
    return replace(mdp, pair_reward=mdp.pair_reward * factor, outcome_reward=paid)


# The default agent's constants were chosen on the first half alone.
HALVES = {
    "tuning": {
        "Random lake 8×8": lambda: lake(8, 1),
        "Taxi": lambda: table("Taxi-v4"),
        "Slippery cliff": lambda: table("CliffWalking-v1", is_slippery=True),
        "RiverSwim, 6 states": lambda: tabrl.make("river-swim"),
        "Airline pricing": lambda: tabrl.make("airline"),
    },
    "held out": {
        "Random lake 10×10": lambda: lake(10, 2),
        "Rainy Taxi": lambda: table("Taxi-v4", is_rainy=True),
        "Inventory": lambda: tabrl.make("inventory"),
        "RiverSwim, 12 states, rewards × 1000": lambda: rescaled(tabrl.make("river-swim", size=12), 1000),
        "FrozenLake 8×8, rewards × 0.001": lambda: rescaled(table("FrozenLake8x8-v1"), 0.001),
    },
}


def first_to_arrive(mdp, agents, seeds, earliest=0):
    """The first checkpoint at which most runs of one of the agents are within 2%, and that agent."""
    best = tabrl.solve(mdp, gamma=mdp.gamma or 0.99).estimate.value
    runs = {}

    def is_close(agent, seed, steps):
        earlier = runs.get((agent, seed))
        run = tabrl.learn(
            mdp, agent, steps=steps - (earlier.steps if earlier else 0), seed=seed, resume=earlier
        )
        runs[agent, seed] = run
        try:
            value = tabrl.evaluate(mdp, run.policy, gamma=run.gamma, time_limit=None).value
        except tabrl.TabrlError:
            return False
        return value >= best - 0.02 * abs(best)

    for steps, agent in product([mark for mark in CHECKPOINTS if mark >= earliest], agents):
        votes = [0, 0]
        while max(votes) <= len(seeds) // 2:
            votes[is_close(agent, seeds[sum(votes)], steps)] += 1
        if votes[True] > votes[False]:
            return steps, agent
    return CHECKPOINTS[-1], agents[0]


def q_learners(mdp):
    """Tuning may use what no learner knows: initial values come from the true ones."""
    highest = float(tabrl.solve(mdp, gamma=mdp.gamma or 0.99).v.max())
    initials = {0.0, highest, highest + abs(highest)}
    alphas = [0.03, 0.1, 0.3, 1.0, tabrl.Power(0.5), tabrl.Horizon()]
    return tabrl.variations(
        tabrl.QLearning, alpha=alphas, epsilon=[0.02, 0.1, 0.3, 1.0], initial=sorted(initials)
    )


def main():
    header(
        "Problem", "Default agent", "Tuned Q-learning", "Ratio", "Ratio on its tuning seeds", "α, ε, initial"
    )
    for half, problems in HALVES.items():
        ratios = []
        for name, build in problems.items():
            mdp = build()
            ours, _ = first_to_arrive(mdp, [tabrl.ModelBased()], FRESH_SEEDS)
            flattered, best = first_to_arrive(mdp, q_learners(mdp), TUNING_SEEDS, earliest=ours / 2)
            theirs, _ = first_to_arrive(mdp, [best], FRESH_SEEDS)
            ratios.append((theirs / ours, flattered / ours))
            row(
                name,
                f"{ours:,}",
                f"{theirs:,}",
                *ratios[-1],
                f"{best.alpha}, {best.epsilon}, {best.initial:.3g}",
            )
        row(f"**Geometric mean, {half} half**", "", "", *map(geometric_mean, zip(*ratios, strict=True)), "")
