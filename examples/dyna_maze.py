"""Planning on remembered steps shortens learning (Sutton & Barto's Example 8.1)."""

import numpy as np
from matplotlib.figure import Figure

import tabrl

figure = Figure(layout="constrained")
axes = figure.subplots()
for agent in tabrl.variations(tabrl.DynaQ, alpha=0.1, epsilon=0.1, planning_steps=[0, 5, 50]):
    curves = tabrl.sweep("dyna-maze", [agent], seeds=30, episodes=50).to_frame()
    lengths = np.diff(curves["steps"].to_numpy().reshape(-1, 50)).mean(axis=0)  # from the second episode
    axes.plot(np.arange(2, 51), lengths, label=f"{agent.planning_steps} planning steps")
    print(f"{agent.planning_steps} planning steps: under 25 steps from episode {2 + np.argmax(lengths < 25)}")
axes.set(xlabel="episodes", ylabel="steps per episode", ylim=(0, None))
axes.legend()
figure.savefig("dyna_maze.png", dpi=120)
