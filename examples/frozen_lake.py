"""SARSA and Q-learning on FrozenLake, by the exact value of their policies, and the effect of ε."""

import tabrl

run = {"seeds": 20, "gamma": 0.99, "episodes": 20_000, "points": 40}

# SARSA is judged by the ε-greedy policy that it follows, and Q-learning by the greedy one that it learns.
for agent, track in [("sarsa", "exploring"), ("q-learning", "greedy")]:
    agents = tabrl.variations(agent, alpha=0.02, initial=1, epsilon=[0.01, 0.05, 0.2, 0.5])
    found = tabrl.sweep("FrozenLake-v1", {f"{agent}, ε = {a.epsilon}": a for a in agents}, track=track, **run)
    print(found)
    tabrl.plot(found, f"frozen_lake_{agent}.png")

grid = tabrl.variations("q-learning", alpha=[0.01, 0.03, 0.1, 0.3], epsilon=[0.05, 0.2, 0.5, 1])
found = tabrl.sweep("FrozenLake-v1", grid, seeds=20, steps=200_000, track="greedy", points=1)
tabrl.plot(found, "frozen_lake_settings.png", kind="heatmap")
