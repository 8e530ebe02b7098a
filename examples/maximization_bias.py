"""A maximum of noisy values lures Q-learning, but not Double Q-learning (Sutton & Barto's Example 6.7)."""

import numpy as np
from matplotlib.figure import Figure

import tabrl

figure = Figure(layout="constrained")
axes = figure.subplots()
for kind in (tabrl.QLearning, tabrl.DoubleQLearning):
    agent = kind(alpha=0.1, epsilon=0.1)
    curves = tabrl.sweep("maximization-bias", [agent], seeds=10_000, episodes=300, points=300).to_frame()
    # An episode that goes left, to the bets, takes two steps, and one that goes right takes one.
    left = np.diff(curves["steps"].to_numpy().reshape(-1, 300), prepend=0).mean(axis=0) - 1
    axes.plot(np.arange(1, 301), left, label=kind.__name__)
    print(f"{kind.__name__} goes left in up to {left.max():.0%} of runs, and in {left[-1]:.0%} at the end")
axes.axhline(0.05, color="black", linestyle="--", linewidth=1, label="optimal at ε = 0.1")
axes.set(xlabel="episodes", ylabel="share of runs that go left", ylim=(0, 1))
axes.legend()
figure.savefig("maximization_bias.png", dpi=120)
