"""The exact value of a given policy, and the optimum to set beside it."""

from typing import NoReturn

import numpy as np

from tabrl.errors import PolicyError, SolveError
from tabrl.planning import graphs
from tabrl.planning.average_reward.chains import class_gains
from tabrl.planning.bellman import SparseModel
from tabrl.planning.linear_systems import chain_values
from tabrl.planning.optimum import optimum
from tabrl.planning.solvers.backward_induction import best_within, chain_within
from tabrl.problems.mdp.model import MDP
from tabrl.results.policy import Policy


def policy_values(mdp: MDP, policy: Policy, gamma: float, time_limit: int | None = None) -> np.ndarray:
    """The policy's value in each state, which at γ = 1 may be infinite.

    It is NaN in a state that can lead to one where the policy has no legal answer, or whose rewards have no
    total. If an episode can start in such a state, that is an error.
    """
    gamma = float(gamma)
    if policy.horizon is not None:
        return _time_dependent(mdp, policy, gamma, time_limit)
    chain, spoiled = policy_chain(mdp, policy, time_limit)
    if time_limit is not None:
        v = chain_within(chain, gamma, int(time_limit))[:-1]
    else:
        v = chain_values(chain, gamma)[:-1] if gamma < 1 else _totals(chain)
    if (undefined := np.isnan(v) & (mdp.start > 0)).any():
        _no_total(f"state {mdp.states[int(undefined.argmax())]!r}")
    v[spoiled] = np.nan
    return v


def policy_chain(mdp: MDP, policy: Policy, time_limit: int | None = None) -> tuple[SparseModel, np.ndarray]:
    """The chain that a policy makes of a model, and the states that can lead to one where it has no answer.

    If an episode can start in such a state, that is an error.
    """
    chain, faulty = _chain(mdp, policy.choices, policy.weights)
    spoiled = _reaching(chain, faulty, time_limit) if faulty.any() else faulty
    if mdp.start[spoiled].any():
        reached = mdp.start > 0
        while not (reached & faulty).any():
            reached = reached | _next(chain, reached)
        _refuse(mdp, policy.choices, policy.weights, int((reached & faulty).argmax()))
    return chain, spoiled


def exact_value(mdp: MDP, policy: Policy, gamma: float, time_limit: int | None = None) -> float:
    """The policy's expected return from the model's start."""
    return from_start(mdp, policy_values(mdp, policy, gamma, time_limit))


def optimal_value(mdp: MDP, gamma: float, time_limit: int | None = None) -> float:
    """The best expected return from the start. Under a time limit the best policy may depend on time."""
    key = ("optimum", gamma, time_limit)
    if key not in mdp.derived:
        if time_limit is None:
            v = optimum(mdp, gamma).v[:-1]
        else:
            v = best_within(SparseModel.of(mdp), float(gamma), time_limit)[:-1]
        mdp.derived[key] = from_start(mdp, v)
    return float(mdp.derived[key])


def from_start(mdp: MDP, v: np.ndarray) -> float:
    v = np.where(mdp.start > 0, v, 0.0)
    if v.max() == np.inf and v.min() == -np.inf:
        _no_total("the start")
    return float((mdp.start * v).sum())


def _chain(mdp: MDP, choices: np.ndarray, weights: np.ndarray | None) -> tuple[SparseModel, np.ndarray]:
    """A policy's chain, and the states where it has no legal answer. There any pair stands in."""
    model = SparseModel.of(mdp).paying(mdp.pair_reward)
    if weights is None:
        pairs = mdp.pair_of(np.arange(model.size), choices)
        faulty = pairs < 0
        return model.take(np.where(faulty, model.state_indptr[:-1], pairs)), faulty & ~mdp.terminal
    faulty = (choices < 0) | ((weights > 0) & ~mdp.legal).any(axis=1)
    shares = weights[mdp.legal]
    if faulty.any():
        shares[model.by_pair(faulty)] = 0
        shares[model.state_indptr[:-1][faulty]] = 1
    return model.mixed(shares), faulty & ~mdp.terminal


def _reaching(chain: SparseModel, states: np.ndarray, steps: int | None = None) -> np.ndarray:
    """Where the chain can come to act in one of `states`, within `steps`."""
    distance = graphs.distances(chain, np.append(states, False))[:-1]
    return (distance >= 0) & (distance < min(steps or chain.size, chain.size))


def _next(chain: SparseModel, states: np.ndarray) -> np.ndarray:
    return graphs.only(chain, chain.successor[states.repeat(chain.counts)])[:-1]


def _totals(chain: SparseModel) -> np.ndarray:
    """Undiscounted values. A class that is never left is worth 0, ±inf, or NaN if its rewards cancel."""
    label = graphs.closed_classes(chain)
    closed = label >= 0
    if not closed.any():
        return chain_values(chain, 1.0)[:-1]
    gains, loses = (closed & np.isin(label, label[sign * chain.reward > 0]) for sign in (1, -1))
    if (mixed := gains & loses).any():
        net, gross = (
            class_gains(chain.paying(r), np.where(mixed, label, -1))
            for r in (chain.reward, abs(chain.reward))
        )
        gains &= ~(mixed & (net < -1e-10 * gross))
        loses &= ~(mixed & (net > 1e-10 * gross))
    v = chain_values(chain.ending_at(np.append(closed, True)), 1.0)[:-1]
    gains, loses = _reaching(chain, gains), _reaching(chain, loses)
    v[gains], v[loses], v[gains & loses] = np.inf, -np.inf, np.nan
    return v


def _time_dependent(mdp: MDP, policy: Policy, gamma: float, time_limit: int | None) -> np.ndarray:
    periods = policy.choices[:time_limit]
    v = np.zeros(mdp.states.size + 1)
    if len(periods) != time_limit:
        v[:-1][~mdp.terminal] = np.nan  # whatever outlasts the policy has no value
    for choices in periods[::-1]:
        chain, faulty = _chain(mdp, choices, None)
        chain.advance(gamma, v.copy(), v)
        v[:-1][faulty] = np.nan
    reached = mdp.start > 0
    if not np.isnan(v[:-1][reached]).any():
        return v[:-1]
    for t, choices in enumerate(periods):
        chain, faulty = _chain(mdp, choices, None)
        if (reached & faulty).any():
            _refuse(mdp, choices, None, int((reached & faulty).argmax()), f" at t = {t}")
        reached = _next(chain, reached)
    raise PolicyError(
        f"The policy covers {len(periods):,} steps, but an episode can last longer. "
        f"Evaluate it with time_limit={len(periods)}."
    )


def _refuse(
    mdp: MDP, choices: np.ndarray, weights: np.ndarray | None, state: int, when: str = ""
) -> NoReturn:
    where = f"state {mdp.states[state]!r}{when}, which it can reach"
    if choices[state] < 0:
        raise PolicyError(f"The policy has no action for {where}.")
    action = choices[state] if weights is None else ((weights[state] > 0) & ~mdp.legal[state]).argmax()
    raise PolicyError(f"The policy takes the illegal action {mdp.actions[int(action)]!r} in {where}.")


def _no_total(where: str) -> NoReturn:
    raise SolveError(
        f"From {where} the policy may never finish, and its gains and losses have no total. "
        "Give a time limit, or a gamma below 1."
    )
