"""`record`: a log from any problem."""

from typing import Any

import numpy as np

from tabrl.learning.rollout import rollout
from tabrl.logs.log import Log
from tabrl.logs.steps import END
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.view import Observe


def record(
    problem: Any,
    policy: Any = None,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    observe: Observe = None,
    actions: Bins | None = None,
) -> Log:
    """Follow a policy, and log every step with its propensity: the chance that its action had.

    Parameters
    ----------
    problem : str, environment, MDP or Simulator
        As for `learn`. An environment with `render_mode="human"` is drawn.
    policy : Policy, Result, function, mapping or array, optional
        By default, every legal action is equally likely. A function gets the raw observation. Where states
        cannot be listed, propensities are logged only if it returns a dict of actions and their chances.
    episodes, steps : int, optional
        Recording stops at whichever comes first; by default, after 100,000 steps.
    seed : int, optional
        Fixes all randomness.
    observe : Bins or callable, optional
        What to log as the state, as for `learn`. By default it is what the policy was learned on.
    actions : Bins, optional
        The levels of a continuous action, as for `learn`.

    Returns
    -------
    Log
        For `fit`, `evaluate` and `predict`. Its `to_mdp()` is a model to plan on.

    Examples
    --------
    >>> log = tabrl.record("forest", steps=100, seed=0)
    >>> len(log), float(log.propensity[0])
    (100, 0.5)
    """
    run = rollout(
        problem, policy, steps=steps, episodes=episodes, seed=seed, observe=observe, actions=actions
    )
    last = run.terminated | run.truncated
    last[-1] = True
    return Log(
        run.name,
        run.states,
        run.actions,
        state=run.state.astype(np.int32),
        action=run.action.astype(np.int32),
        successor=np.where(run.terminated, np.int32(END), run.next_state.astype(np.int32)),
        reward=run.reward,
        first=np.concatenate([[0], np.flatnonzero(last) + 1]),
        propensity=run.propensity,
        gamma=run.gamma,
    )
