"""The minimax solution of a two-player zero-sum game of turns (Shapley, 1953).

With the first player's rewards, V(s) = max Q(s, ·) where that player moves and min Q(s, ·) where the other
does. Value iteration finds a policy for each. The proof is apart from it: the value lies between what each
policy concedes to a best response, and those are two ordinary models.
"""

from functools import partial

import numpy as np

from tabrl.errors import ProblemError, SolveError
from tabrl.games.analysis.play import Graph, Play
from tabrl.games.analysis.responses import as_model, response
from tabrl.games.forms.form import Form
from tabrl.planning.api import solve
from tabrl.problems.mdp.model import MDP
from tabrl.results.estimate import Estimate
from tabrl.results.policy import NO_ACTION, Policy
from tabrl.results.solution import Solution

USUAL_TOL = 1e-6
SWEEPS = 10_000  # beyond one for each state, which is enough for any game without loops


def minimax(form: Form, name: str, gamma: float, tol: float | None, max_iterations: int | None) -> Solution:
    movers = form.movers
    if form.players != 2 or movers is None:
        raise ProblemError(
            f"solve needs a zero-sum game of turns between two players, and {name} is not one. "
            "For one player's best response, solve game.against(policies, player)."
        )
    start = form.start()
    graph = Play(form, [None, None]).explore(np.flatnonzero(start))
    _check_zero_sum(form, graph, name)
    mdp, states, _ = as_model(form, graph, np.ones(len(graph.pair_state), bool), _widest(form), start)
    signs = np.where(movers[states] == _widest(form), 1.0, -1.0)
    limit, tol = max_iterations or len(states) + SWEEPS, tol or USUAL_TOL
    iteration = _Iteration(mdp, signs, gamma)
    for slack in (1e-2, 1e-4, 1e-6, 0.0):
        iteration.run(tol * slack, limit)
        policy = np.full(form.states.size, NO_ACTION, np.int32)
        policy[states] = mdp.pair_action[iteration.pairs]
        bound = _bound(form, policy, states, iteration.v * signs, gamma, tol)
        if bound <= tol:
            break
    else:
        raise SolveError(
            f"The values of {name} could be proven only to within {bound:.3g}, since play can go round in "
            "circles. Give a gamma below 1, or a larger tol."
        )

    # Where nobody moves, a position that ends the game is worth nothing, and the rest cannot be reached.
    v = np.full(form.states.size, np.nan)
    v[graph.outcomes.landing[graph.outcomes.ends]] = 0.0
    q = np.repeat(v[:, None], mdp.actions.size, axis=1)
    v[states], q[states] = iteration.v * signs + 0.0, mdp.dense(iteration.q, -np.inf) + 0.0
    first = float(start[states] @ np.where(movers[states] == 0, v[states], -v[states])) + 0.0
    return Solution(
        method="minimax",
        problem=name,
        gamma=gamma,
        states=form.states,
        actions=mdp.actions,
        v=v,
        q=q,
        policy=Policy(form.states, mdp.actions, policy),
        error_bound=bound,
        details={"iterations": iteration.sweeps},
        scoring=partial(dict, estimate=Estimate.exactly(first, gamma=gamma, time_limit=None)),
    )


def _widest(form: Form) -> int:
    """The player whose actions start with all of the other's, so that one policy can serve both."""
    player = int(form.actions[1].size > form.actions[0].size)
    if any(ours != theirs for ours, theirs in zip(*form.actions, strict=False)):
        raise ProblemError("solve needs players who share their actions. Use legal to keep each to its own.")
    return player


def _check_zero_sum(form: Form, graph: Graph, name: str) -> None:
    rewards = graph.outcomes.rewards
    uneven = abs(rewards.sum(axis=1)) > 1e-12 * abs(rewards[:, 0])
    if uneven.any():
        state = form.states[int(graph.pair_state[graph.outcomes.row[uneven.argmax()]])]
        raise ProblemError(
            f"solve needs a zero-sum game, but in state {state!r} of {name} a move pays "
            f"{tuple(rewards[uneven.argmax()].tolist())}. Pay each player what the other loses."
        )


class _Iteration:
    """`v` is in the model's rewards, and `q` in the mover's."""

    def __init__(self, mdp: MDP, signs: np.ndarray, gamma: float) -> None:
        self._mdp, self._signs, self._gamma = mdp, signs, gamma
        self._pair_state, self._firsts = mdp.pair_state, mdp.state_indptr[:-1].astype(np.intp)
        self.v, self.pairs, self.sweeps = np.zeros(len(signs)), self._firsts, 0

    def run(self, change: float, limit: int) -> None:
        mdp, owner, starts = self._mdp, self._pair_state, self._mdp.indptr[:-1].astype(np.intp)
        while self.sweeps < limit:
            ahead = np.add.reduceat(mdp.probability * np.append(self.v, 0.0)[mdp.successor], starts)
            self.q = q = self._signs[owner] * (mdp.pair_reward + self._gamma * ahead)
            top = np.maximum.reduceat(q, self._firsts)
            # A move is kept until another is better. So a won game is won soonest, and not for ever put off.
            best = np.minimum.reduceat(np.where(q == top[owner], np.arange(len(q)), len(q)), self._firsts)
            self.pairs = np.where(top - q[self.pairs] > 1e-14 * abs(top), best, self.pairs)
            before, self.v, self.sweeps = self.v, self._signs * top, self.sweeps + 1
            if abs(self.v - before).max() <= change + 1e-15 * abs(before).max():
                return
        raise SolveError(
            f"The values have not settled after {limit:,} sweeps. Lower gamma, or raise max_iterations."
        )


def _bound(
    form: Form, policy: np.ndarray, states: np.ndarray, v: np.ndarray, gamma: float, tol: float
) -> float:
    """The most that a best response to the other's policy earns beyond what `v`, the mover's value, says."""
    assert form.movers is not None
    everywhere, bound = np.bincount(states, minlength=form.states.size) / len(states), 0.0
    for player in (0, 1):
        rival = Policy(
            form.states, form.actions[1 - player], np.where(form.movers == player, NO_ACTION, policy)
        )
        mdp = response(
            form, [rival, None] if player else [None, rival], player, everywhere, own_moves=False
        ).mdp
        best = solve(mdp, gamma=gamma, tol=tol / 4)
        bound = max(
            bound, float((best.v - np.where(form.movers[states] == player, v, -v)).max()) + best.error_bound
        )
    return bound
