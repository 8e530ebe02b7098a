"""Bins, states met on first sight, and compiled classic control."""

import gymnasium as gym
import numpy as np

import tabrl
from benchmarks.common import SETTINGS, header, row, seconds
from tabrl.problems.resolution import resolve
from tabrl.problems.spaces.view import View

AGENT = tabrl.QLearning(**SETTINGS)
CLASSIC = {"CartPole-v1": 10**7, "MountainCar-v0": 10**7, "Acrobot-v1": 2 * 10**6}  # steps, if compiled


def rate(problem, steps, clock=seconds):
    """Steps a second. The bins are chosen and the code is compiled beforehand."""
    tabrl.learn(problem, AGENT, steps=1000, seed=0)
    return steps / clock(lambda: tabrl.learn(problem, AGENT, steps=steps, seed=0))[0]


def stepped(name):
    """A time limit of one's own changes nothing but that the environment is really stepped."""

    class Limit(gym.wrappers.TimeLimit):
        pass

    env = gym.make(name)
    return Limit(env.env, env.spec.max_episode_steps) if env.spec.max_episode_steps else env


def classic_control(clock=seconds):
    header("Environment", "Compiled, million steps/s", "Through `step`, thousand steps/s", "Ratio")
    for name, steps in CLASSIC.items():
        fast, slow = rate(resolve(name), steps, clock), rate(resolve(stepped(name)), steps // 100, clock)
        row(name, fast / 1e6, round(slow / 1e3), round(fast / slow))


def share_of_bare_step(clock=seconds):
    def cells(seen):
        return int(seen[2] * 20), int(seen[3] * 2)

    cases = [(f"{name}, bins", name, None, steps // 100) for name, steps in CLASSIC.items()]
    cases.append(("CartPole-v1, a function", "CartPole-v1", cells, 100_000))
    cases.append(("MiniGrid door-key, images", "minigrid:MiniGrid-DoorKey-5x5-v0", None, 10_000))
    header("Stepped environment", "Bare step, µs", "Q-learning, share of that rate")
    for title, name, observe, steps in cases:
        env = stepped(name)
        problem = resolve(env, View(observe))
        taken = []  # the learner's own actions, so that both reset equally often
        spy = gym.wrappers.TransformAction(stepped(name), lambda a, taken=taken: taken.append(a) or a, None)
        tabrl.learn(resolve(spy, View(observe, known_states=problem.states)), AGENT, steps=steps, seed=0)

        def bare(env=env, taken=taken):
            env.reset(seed=0)
            for action in taken:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()

        alone, learning = clock(bare, lambda p=problem, n=steps: tabrl.learn(p, AGENT, steps=n, seed=0))
        row(title, alone / steps * 1e6, f"{alone / learning:.0%}")


def undeclared_states(clock=seconds):
    def walk(state, action, rng):
        x, y = state
        return ((x + action - 1) % 1000, (y + rng.integers(-1, 2)) % 1000), -0.001 * x, rng.random() < 0.01

    def jump(state, action, rng):
        return (rng.integers(1000), rng.integers(1000)), -0.001 * state[0], False

    def anywhere(rng):
        return rng.integers(1000), rng.integers(1000)

    header("A million states", "Undeclared, million steps/s", "Declared, million steps/s")
    for title, step in (("A walk that restarts anywhere", walk), ("Every step jumps anywhere", jump)):
        problems = [
            tabrl.Simulator(step, anywhere, states=known, actions=3) for known in (None, (1000, 1000))
        ]
        row(title, *(rate(problem, 2 * 10**7, clock) / 1e6 for problem in problems))


def scores(seeds=10):
    """With no settings. These do not depend on the machine's speed."""
    header("Environment", "Seeds", "Worst", "Median", "Best")
    for name in CLASSIC:
        count = seeds if name == "CartPole-v1" else 3
        runs = [tabrl.learn(name, seed=seed) for seed in range(count)]
        found = [tabrl.evaluate(name, run, episodes=1000, seed=0).value for run in runs]
        row(name, count, *(f"{value:.1f}" for value in np.quantile(found, [0, 0.5, 1])))


def main():
    for table in (classic_control, share_of_bare_step, undeclared_states, scores):
        table()
        print()
