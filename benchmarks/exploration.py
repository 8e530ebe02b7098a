"""The problems on which the default agent is judged."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import tabrl

CLOSE = 0.02  # of the optimum


def table(name, **arguments):
    return tabrl.MDP.from_gymnasium(gym.make(name, **arguments))


def lake(size, seed):
    return table("FrozenLake8x8-v1", desc=generate_random_map(size, 0.85, seed))


def repaid(mdp, factor=1.0, shift=0.0):
    paid = None if mdp.outcome_reward is None else mdp.outcome_reward * factor + shift
    return replace(mdp, pair_reward=mdp.pair_reward * factor + shift, outcome_reward=paid)


def toll_road(chance=1.0):
    """Earn 1; then quit, or pay 1,000 four times for a prize that is worth 15,000 on average."""

    def events(place, action):
        if action == "quit":
            return [(1.0, place, 0.0, True)]
        if place < 5:
            return [(1.0, place + 1, -1000.0 if place else 1.0, False)]
        return [(chance, place, 15_000 / chance, True), (1 - chance, place, 0.0, True)]

    return tabrl.MDP.from_events(0, lambda place: ["quit", "go"] if place else ["go"], events, gamma=1)


def clocked_lake():
    """FrozenLake with the step count in the state. No one acts in the states of step 100."""
    moves = gym.make("FrozenLake-v1").unwrapped.P

    def events(state, action):
        cell, time = state
        if time == 100:
            return [(1.0, state, 0.0, True)]
        return [(chance, (to, time + 1), paid, ends) for chance, to, paid, ends in moves[cell][action]]

    return tabrl.MDP.from_events((0, 0), lambda _: range(4), events, gamma=0.99, time_limit=100)


def short_walk(slip=0.2, step_reward=0.0, goal_reward=1.0):
    """A goal at (3, 3) of a 30 × 30 grid, most of which cannot be reached in the 20 steps allowed."""
    rows = ["S" + "." * 29, "." * 30, "." * 30, "...G" + "." * 26] + ["." * 30] * 26
    paid = {"step_reward": step_reward, "goal_reward": goal_reward}
    return replace(tabrl.make("gridworld", map=rows, slip=slip, gamma=0.99, **paid), time_limit=20)


def arms_and_corridor():
    """Twenty arms that pay 1 with chances from 0.30 to 0.68, and a corridor longer than the time limit."""

    def events(place, action):
        if action == "walk":
            return [(1.0, min(place + 1, 50), 0.0, False)]
        return [(0.3 + action / 50, 0, 1.0, True), (0.7 - action / 50, 0, 0.0, True)]

    actions = [*range(20), "walk"]
    return tabrl.MDP.from_events(0, lambda at: ["walk"] if at else actions, events, gamma=0.99, time_limit=20)


def lottery(chance):
    """A sure 1, or a rare prize that is worth 10 on average."""
    prizes = {
        "sure": [(1.0, 0, 1.0, True)],
        "risky": [(chance, 0, 10 / chance, True), (1 - chance, 0, 0, True)],
    }
    return tabrl.MDP.from_events(0, lambda _: prizes, lambda _, action: prizes[action], gamma=0.99)


def lock(size):
    """One of three actions goes on, and the others go back to the start, paying a little."""

    def events(place, action):
        if action != place * place % 3:
            return [(1.0, 0, 0.001, False)]
        return [(1.0, (place + 1) % size, 100.0 * (place + 1 == size), False)]

    return tabrl.MDP.from_events(0, lambda _: range(3), events, gamma=0.99)


# The default agent's constants were chosen without the second half.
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
        "RiverSwim, 12 states, rewards × 1000": lambda: repaid(tabrl.make("river-swim", size=12), 1000),
        "FrozenLake 8×8, rewards × 0.001": lambda: repaid(table("FrozenLake8x8-v1"), 0.001),
    },
}
USUAL = HALVES["tuning"] | HALVES["held out"]
TRAPS = {
    "A prize behind four tolls": toll_road,
    "The same, won one time in ten": lambda: toll_road(0.1),
    "RiverSwim, 20 states": lambda: tabrl.make("river-swim", size=20),
    "FrozenLake with a clock": clocked_lake,
    "A large grid and a short time limit": short_walk,
    "Arms beside a long corridor": arms_and_corridor,
    "A prize one time in 1,000": lambda: lottery(0.001),
    "A lock of 100 steps": lambda: lock(100),
}


def optimum(mdp):
    """The best value from the start, and the (S, A) regret of each action."""
    best = tabrl.solve(mdp, gamma=mdp.gamma or 0.99)
    return best.estimate.value, np.where(mdp.allowed, best.v[:, None] - best.q, 0.0).clip(min=0)


def shortfall(mdp, run, best):
    """How far the run's policy falls short of the `best` value, as a share of that."""
    try:
        return (best - tabrl.evaluate(mdp, run.policy, gamma=run.gamma, time_limit=None).value) / abs(best)
    except tabrl.TabrlError:
        return np.inf
