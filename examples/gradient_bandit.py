"""A gradient bandit needs its baseline when rewards are far from zero (Sutton & Barto's Figure 2.5)."""

import numpy as np

import tabrl

MEANS = np.random.default_rng(0).normal(4, 1, size=10)


def pulls(state, arm):
    """Each arm pays its mean, give or take 1."""
    return [(0.5, state, MEANS[arm] + noise, True) for noise in (-1, 1)]


def chances(q, state):
    """The table holds preferences, which a softmax turns into probabilities."""
    weights = np.array([np.exp(q[state, arm] - q.max(state)) for arm in q.actions(state)])
    return weights / weights.sum()


def draw(q, state, rng):
    return rng.choice(q.actions(state), p=chances(q, state))


def ascend(q, step, alpha, baseline, mean):
    mean[0] += (step.reward - mean[0]) / (step.t + 1)
    advantage = step.reward - (mean[0] if baseline else 0.0)
    for arm, chance in zip(q.actions(step.state), chances(q, step.state)):  # noqa: B905
        q[step.state, arm] += alpha * advantage * ((arm == step.action) - chance)


bandit = tabrl.MDP.from_events(0, lambda state: range(len(MEANS)), pulls, name="Ten arms")
agents = {
    f"α = {alpha}, {'with' if baseline else 'no'} baseline": tabrl.Custom(
        ascend, draw, alpha=alpha, baseline=baseline, mean=np.zeros(1)
    )
    for baseline in (True, False)
    for alpha in (0.1, 0.4)
}
found = tabrl.sweep(bandit, agents, seeds=200, gamma=0, steps=1000, points=50, track="regret")
print(found)
tabrl.plot(found, "gradient_bandit.png")
