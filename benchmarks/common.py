"""The problems, the clock and the tables that the learning benchmarks share."""

import time

import gymnasium as gym
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import tabrl

SETTINGS = {"alpha": 0.1, "epsilon": 0.1}
GAMMA = 0.99


def environments():
    def lake(size):
        return gym.make("FrozenLake8x8-v1", desc=generate_random_map(size, 0.9, seed=size))

    return {
        "FrozenLake 4×4": gym.make("FrozenLake-v1"),
        "FrozenLake 4×4, dry": gym.make("FrozenLake-v1", is_slippery=False),
        "FrozenLake 8×8": gym.make("FrozenLake8x8-v1"),
        "Lake 20×20": lake(20),
        "Lake 64×64": lake(64),
        "Taxi": gym.make("Taxi-v4"),
        "Taxi, rainy": gym.make("Taxi-v4", is_rainy=True),
        "Cliff": gym.make("CliffWalking-v1"),
        "Cliff, slippery": gym.make("CliffWalking-v1", is_slippery=True),
    }


def built_in():
    """Those in which every action is legal, since the C loop knows no other kind."""
    return {
        "Blackjack": tabrl.make("blackjack"),
        "Airline": tabrl.make("airline"),
        "Windy grid, king's moves": tabrl.make("windy-grid", king_moves=True),
        "Airline, 25 prices": tabrl.make("airline", prices=range(60, 310, 10)),
    }


def seconds(*works, repeats=3):
    """The best time of each piece of work. They take turns, so that a busy spell slows all alike."""
    best = [float("inf")] * len(works)
    for _ in range(repeats):
        for place, work in enumerate(works):
            began = time.perf_counter()
            work()
            best[place] = min(best[place], time.perf_counter() - began)
    return best


def header(*titles):
    print("| " + " | ".join(titles) + " |\n|---|" + "--:|" * (len(titles) - 1))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )
