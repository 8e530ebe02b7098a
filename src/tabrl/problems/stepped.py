"""A Gymnasium environment that can only be stepped."""

import gymnasium

from tabrl.problems import gym_tables
from tabrl.problems.gym_spaces import labels_of


class Stepped:
    """What tabrl knows of an environment without a trusted table."""

    gamma = None
    allowed = None  # masks show only as it is stepped

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self.states, self.actions = labels_of(env)
        self.name = gym_tables.name_of(env)
        self.time_limit = gym_tables.time_limit_of(env)
        self.grid = gym_tables.grid_of(env)
