"""SARSA against Q-learning on the cliff (Sutton & Barto's Example 6.6).

Q-learning finds the shortest path, along the edge, and falls off while exploring. SARSA keeps its distance.
"""

import tabrl

agents = {"SARSA": tabrl.Sarsa(alpha=0.5, epsilon=0.1), "Q-learning": tabrl.QLearning(alpha=0.5, epsilon=0.1)}
found = tabrl.sweep("CliffWalking-v1", agents, seeds=1000, gamma=1, episodes=500, points=250)
print(found.ranking(last=0.5))
figure = tabrl.plot(found)
figure.axes[0].set_ylim(-100, 0)
figure.savefig("cliff.png", dpi=120)

for name in ("sarsa", "q-learning"):
    tabrl.plot(tabrl.learn("CliffWalking-v1", name, seed=0), f"cliff_{name}.png")
