"""Q-learning written with `Custom`, beside the built-in agent and the C loop"""

import time
from functools import partial
from statistics import geometric_mean

import tabrl
from benchmarks import peers
from benchmarks.common import GAMMA, SETTINGS, environments, header, row, seconds

STEPS = 10_000_000


def q_learning(q, step, alpha):
    target = step.reward + step.discount * q.max(step.next_state)
    q[step.state, step.action] += alpha * (target - q[step.state, step.action])


def main():
    agents = tabrl.Custom(q_learning, **SETTINGS), tabrl.QLearning(**SETTINGS)
    header("Problem", "Custom, M steps/s", "× C", "Time ÷ built-in")
    ratios = []
    for name, env in environments().items():
        mdp = tabrl.MDP.from_gymnasium(env)
        runs = (partial(tabrl.learn, mdp, agent, gamma=GAMMA, steps=STEPS, seed=0) for agent in agents)
        c, own, built_in = seconds(partial(peers.in_c(mdp), STEPS), *runs)
        ratios.append((c / own, own / built_in))
        row(name, round(STEPS / own / 1e6), *ratios[-1])
    row("**Geometric mean**", "", *map(geometric_mean, zip(*ratios, strict=True)))

    unseen = time.time()

    def edited(q, step):
        q[step.state, step.action] = step.reward + unseen

    (compiling,) = seconds(partial(tabrl.learn, mdp, tabrl.Custom(edited), steps=1), repeats=1)
    print(f"\nAn edited rule compiles in {compiling:.1f} s.")
