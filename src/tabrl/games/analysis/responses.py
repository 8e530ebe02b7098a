"""The decision problem that one player faces while the others follow policies.

Its step runs from one of the player's moves to its next, as a learner's does. So the others' moves are folded
in: with N the chances of going from one of their states to another, and E those of leaving them, a move that
hands over the turn continues by (I + N + N² + ...) E. The sum is taken by repeated squaring.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tabrl.errors import ProblemError
from tabrl.games.analysis.play import Graph, Play, Profile
from tabrl.games.forms.form import Form
from tabrl.problems.mdp.assembly import assemble, fair_sums
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Listed

OVER = "over"  # the state in which a game starts for a player if it ends before that player has moved


class Response(NamedTuple):
    mdp: MDP
    states: np.ndarray  # the game's state for each of the model's, apart from OVER
    opening: float  # what the player expects to earn before its first move


def response(
    form: Form, profile: Profile, player: int, start: np.ndarray, own_moves: bool = True, **about: Any
) -> Response:
    """The model of the states that can be reached from `start`. If the player has a policy too, the model
    has only that policy's chain, as its first action. Without `own_moves`, every move is a step."""
    graph = Play(form, profile).explore(np.flatnonzero(start))
    movers = form.movers if own_moves else None
    own = np.ones(len(graph.pair_state), bool) if movers is None else movers[graph.pair_state] == player
    return as_model(form, graph, own, player, start, **about)


def as_model(
    form: Form, graph: Graph, own: np.ndarray, player: int, start: np.ndarray, **about: Any
) -> Response:
    """The `own` pairs of the graph, with the player's rewards, and with the other pairs folded in."""
    size, found, pairs = form.states.size, graph.outcomes, len(own)
    states = np.unique(graph.pair_state[own])
    # Columns: the others' pairs, the player's states, and the ending. A last row stands for the start.
    others, column = pairs - int(own.sum()), np.zeros(size, np.int64)
    column[graph.pair_state[~own]], column[states] = np.arange(others), others + np.arange(len(states))
    ending, origins = others + len(states), np.flatnonzero(start)
    rows = np.append(found.row, np.full(len(origins), pairs))
    columns = np.append(np.where(found.ends, ending, column[found.landing]), column[origins])
    chances = sparse.csr_array(
        (np.append(found.probability, start[origins]), (rows, columns)), (pairs + 1, ending + 1)
    )
    firsts = found.row.searchsorted(np.arange(pairs))
    rewards = np.append(fair_sums(found.probability * found.rewards[:, player], firsts), 0.0)
    if others:
        chances, rewards = _folded(chances, rewards, np.append(own, True), others)

    first = chances[[-1]].toarray()[0]
    over = first[-1] > 0
    whole = len(states) == size and not over
    labels = form.states if whole else Listed([*map(form.states.key, states.tolist()), *[OVER] * int(over)])
    pair_state, chances = states.searchsorted(graph.pair_state[own]), chances[:-1]
    ends = chances.indices == len(states)
    arrays = assemble(
        labels,
        form.actions[player],
        pairs=(pair_state, graph.pair_action[own].clip(min=0)),
        indptr=chances.indptr,
        landing=np.where(ends, pair_state.repeat(np.diff(chances.indptr)), chances.indices),
        probability=chances.data,
        pair_reward=rewards[:-1],
        ends=ends,
        terminal=np.arange(labels.size) == len(states),
        start=first[: labels.size],
        **about,
    )
    return Response(MDP.of(arrays), states, float(rewards[-1]))


def _folded(chances: Any, rewards: np.ndarray, kept: np.ndarray, others: int) -> tuple[Any, np.ndarray]:
    """The `kept` rows, with what follows their first `others` columns, which stand for the other rows."""
    theirs, earned = chances[np.flatnonzero(~kept)], rewards[~kept]
    staying, leaving = theirs[:, :others], theirs[:, others:]
    for _ in range(40):
        if staying.sum(axis=1).max() < 1e-17:
            ours = chances[np.flatnonzero(kept)]
            handed = ours[:, :others]
            return sparse.csr_array(ours[:, others:] + handed @ leaving), rewards[kept] + handed @ earned
        leaving, earned, staying = leaving + staying @ leaving, earned + staying @ earned, staying @ staying
    raise ProblemError(
        "The other players can keep the turn for ever, so this player has no next move to value."
    )
