"""Dyna-Q+ finds a shortcut that opens late, and Dyna-Q does not (Sutton & Barto's Example 8.3)."""

import math

import gymnasium as gym
import numpy as np

import tabrl

ROWS, COLUMNS, START, GOAL, OPENING = 6, 9, (5, 3), (0, 8), 3000
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class ShortcutMaze(gym.Env):
    """A wall across row 3 is open on the left, and after `OPENING` steps also on the right."""

    observation_space, action_space = gym.spaces.Discrete(ROWS * COLUMNS), gym.spaces.Discrete(len(MOVES))
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = START
        return START[0] * COLUMNS + START[1], {}

    def step(self, action):
        self.steps += 1
        row, column = self.cell[0] + MOVES[action][0], self.cell[1] + MOVES[action][1]
        wall = row == 3 and column > 0 and not (column == 8 and self.steps > OPENING)
        if 0 <= row < ROWS and 0 <= column < COLUMNS and not wall:
            self.cell = row, column
        return self.cell[0] * COLUMNS + self.cell[1], float(self.cell == GOAL), self.cell == GOAL, False, {}


def back_up(q, state, action, reward, next_state, discount, alpha):
    q[state, action] += alpha * (reward + discount * q.max(next_state) - q[state, action])


def dyna_q_plus(q, step, model, seen, kappa, alpha=0.5, planning_steps=50):
    """`model` holds each pair's last reward, next state, discount and time; `seen` the states met."""
    back_up(q, step.state, step.action, step.reward, step.next_state, step.discount, alpha)
    if not seen[step.state]:  # until it is tried, an action is thought to stay put and pay nothing
        seen[step.state], model[step.state, :, 1], model[step.state, :, 2] = True, step.state, step.discount
    last = model[step.state, step.action]
    last[0], last[1], last[2], last[3] = step.reward, step.next_state, step.discount, step.t
    known = np.flatnonzero(seen)
    for _ in range(planning_steps):
        state, action = known[step.rng.integers(len(known))], step.rng.integers(q.shape[1])
        reward, next_state, discount, tried = model[state, action]
        back_up(
            q, state, action, reward + kappa * math.sqrt(step.t - tried), int(next_state), discount, alpha
        )


memory = {"model": np.zeros((ROWS * COLUMNS, len(MOVES), 4)), "seen": np.zeros(ROWS * COLUMNS, bool)}
agents = {
    "Dyna-Q+": tabrl.Custom(dyna_q_plus, kappa=1e-3, epsilon=0.1, **memory),
    "Dyna-Q": tabrl.Custom(dyna_q_plus, kappa=0.0, epsilon=0.1, **memory),
}
found = tabrl.sweep(ShortcutMaze, agents, seeds=10, gamma=0.95, steps=2 * OPENING, points=20, workers=1)
print(found.ranking("reward_per_step", last=0.25))
tabrl.plot(found, "dyna_q_plus.png", metric="reward_per_step")
