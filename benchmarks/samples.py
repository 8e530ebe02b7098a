"""Steps until the median run's policy is within 2% of optimal: the default agent against tuned Q-learning."""

from itertools import product
from statistics import geometric_mean

import tabrl
from benchmarks.common import header, row
from benchmarks.exploration import CLOSE, HALVES, optimum, shortfall

# The best of many settings is partly lucky, so it is measured again on other seeds.
TUNING_SEEDS, FRESH_SEEDS, MANY_SEEDS = range(11), range(1000, 1031), range(1000, 1100)
CHECKPOINTS = sorted({round(20 * 1.2**power) for power in range(73)})  # up to ten million steps


def first_to_arrive(mdp, agents, seeds, earliest=0, share=0.5):
    """The first checkpoint at which this share of one agent's runs are within 2%, and that agent."""
    best, runs = optimum(mdp)[0], {}

    def is_close(agent, seed, steps):
        earlier = runs.get((agent, seed))
        more = steps - (earlier.steps if earlier else 0)
        runs[agent, seed] = tabrl.learn(mdp, agent, steps=more, seed=seed, resume=earlier)
        return bool(shortfall(mdp, runs[agent, seed], best) <= CLOSE)

    needed = share * len(seeds)
    for steps, agent in product([mark for mark in CHECKPOINTS if mark >= earliest], agents):
        votes = [0, 0]
        while votes[True] < needed <= len(seeds) - votes[False]:
            votes[is_close(agent, seeds[sum(votes)], steps)] += 1
        if votes[True] >= needed:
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
    peer = ("Tuned Q-learning", "Ratio", "Ratio on its tuning seeds", "α, ε, initial")
    header("Problem", "Default agent", "Its 95th-percentile run", *peer)
    for half, problems in HALVES.items():
        ratios = []
        for name, build in problems.items():
            mdp = build()
            ours, _ = first_to_arrive(mdp, [tabrl.ModelBased()], FRESH_SEEDS)
            slow, _ = first_to_arrive(mdp, [tabrl.ModelBased()], MANY_SEEDS, earliest=ours, share=0.95)
            flattered, best = first_to_arrive(mdp, q_learners(mdp), TUNING_SEEDS, earliest=ours / 2)
            theirs, _ = first_to_arrive(mdp, [best], FRESH_SEEDS)
            ratios.append((theirs / ours, flattered / ours))
            row(
                name,
                f"{ours:,}",
                f"{slow:,}",
                f"{theirs:,}",
                *ratios[-1],
                f"{best.alpha}, {best.epsilon}, {best.initial:.3g}",
            )
        row(
            f"**Geometric mean, {half} half**",
            "",
            "",
            "",
            *map(geometric_mean, zip(*ratios, strict=True)),
            "",
        )
