"""One Q-learning run through `tabrl.learn`, beside the C loop and beside bare stepping"""

from functools import partial
from statistics import geometric_mean

import gymnasium as gym

import tabrl
from benchmarks import peers
from benchmarks.common import GAMMA, SETTINGS, environments, header, row, seconds

STEPS, PYTHON_STEPS = 10_000_000, 60_000
AGENT = tabrl.QLearning(**SETTINGS)


def bare(env, actions):
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def main():
    header("Problem", "C, M steps/s", "tabrl", "× C", "Default schedules, × C")
    ratios = []
    for name, env in environments().items():
        # tabrl is handed the environment, so its time includes reading the table.
        runs = [
            partial(tabrl.learn, env, agent, gamma=GAMMA, steps=STEPS, seed=0)
            for agent in (AGENT, tabrl.QLearning())
        ]
        c, ours, default = seconds(partial(peers.in_c(tabrl.MDP.from_gymnasium(env)), STEPS), *runs)
        ratios.append((c / ours, c / default))
        row(name, round(STEPS / c / 1e6), round(STEPS / ours / 1e6), *ratios[-1])
    row("**Geometric mean**", "", "", *map(geometric_mean, zip(*ratios, strict=True)))

    print()
    header("Stepped environment", "Bare step, µs", "Q-learning, share of that rate", "Default agent, share")
    for name in ("FrozenLake-v1", "Taxi-v4", "CliffWalking-v1", "Blackjack-v1"):
        env, shares = gym.Wrapper(gym.make(name)), []
        for agent in (AGENT, tabrl.ModelBased()):
            # Replay the agent's own actions, so that both sides step and reset alike.
            actions = []
            spy = gym.wrappers.TransformAction(
                env, lambda a, kept=actions: kept.append(a) or a, env.action_space
            )
            run = partial(tabrl.learn, agent=agent, steps=PYTHON_STEPS, seed=0)
            run(spy)
            alone, ours = seconds(partial(bare, env, actions), partial(run, env))
            shares.append(alone / ours)
        row(name, alone / PYTHON_STEPS * 1e6, *shares)
