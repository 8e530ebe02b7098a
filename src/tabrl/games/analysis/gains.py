"""What a player could gain by leaving its policy, while the others keep theirs."""

from collections.abc import Sequence

import numpy as np

from tabrl.games.analysis.play import Play
from tabrl.games.analysis.responses import Response, response
from tabrl.games.forms.form import Form
from tabrl.planning.api import solve
from tabrl.planning.long_run import reward_per_step
from tabrl.planning.policy_evaluation import from_start, policy_values
from tabrl.problems.mdp.model import MDP
from tabrl.results.policy import Policy

ROUNDING = 1e-10  # a gain below this share of the values is none


def value(
    form: Form,
    policies: Sequence[Policy],
    player: int,
    start: np.ndarray,
    gamma: float,
    time_limit: int | None = None,
) -> float:
    """The player's expected return from `start`."""
    # Folding the others' moves in matters only to the discount, and would hide them from a time limit.
    mdp, _, opening = response(form, policies, player, start, own_moves=gamma < 1)
    return opening + from_start(mdp, policy_values(mdp, _only_policy(mdp), gamma, time_limit))


def rewards_per_step(form: Form, policies: Sequence[Policy]) -> list[float]:
    """Each player's long-run reward per step of the game."""
    chains = (
        response(form, policies, player, form.start(), own_moves=False).mdp for player in range(form.players)
    )
    return [reward_per_step(mdp, _only_policy(mdp)) for mdp in chains]


def _only_policy(chain: MDP) -> Policy:
    return Policy(chain.states, chain.actions, np.zeros(chain.states.size, np.int32))


def best_response_gain(
    form: Form, policies: Sequence[Policy], player: int, start: np.ndarray, gamma: float
) -> float:
    """V*(start) − V(start), where the best response may differ in every state."""
    faced, v = _faced(form, policies, player, start, gamma)
    best = solve(faced.mdp, gamma=gamma)
    top, own = from_start(faced.mdp, best.v), from_start(faced.mdp, v)
    return top - own if top > own and top - own > best.error_bound + ROUNDING * abs(top) else 0.0


def one_period_gain(
    form: Form, policies: Sequence[Policy], player: int, start: np.ndarray, gamma: float
) -> float:
    """The most that Q(s, a) exceeds V(s) in a state that play reaches."""
    (mdp, states, _), v = _faced(form, policies, player, start, gamma)
    ahead = mdp.probability * np.append(v, 0.0)[mdp.successor]
    q = mdp.pair_reward + gamma * np.add.reduceat(ahead, mdp.indptr[:-1].astype(np.intp))
    reached = np.flatnonzero(np.isin(states, Play(form, policies).explore(np.flatnonzero(start)).states))
    top = np.maximum.reduceat(q, mdp.state_indptr[:-1].astype(np.intp))[reached]
    gains = top - v[reached]
    return float(np.where(gains <= ROUNDING * abs(top), 0.0, gains).max(initial=0.0))


def _faced(
    form: Form, policies: Sequence[Policy], player: int, start: np.ndarray, gamma: float
) -> tuple[Response, np.ndarray]:
    """The player's problem, and the values of its own policy there."""
    faced = response(form, [*policies[:player], None, *policies[player + 1 :]], player, start)
    own, mdp = policies[player], faced.mdp
    rows = np.append(faced.states, 0)[: mdp.states.size]
    there = Policy(
        mdp.states, mdp.actions, own.choices[rows], None if own.weights is None else own.weights[rows]
    )
    return faced, policy_values(mdp, there, gamma)
