"""A policy's reward per step and its occupancy, and the best reward per step to set beside them."""

import numpy as np

from tabrl.errors import PolicyError
from tabrl.planning import graphs
from tabrl.planning.average_reward.chains import long_run_gains, visits_or_shares
from tabrl.planning.average_reward.restarts import restarting
from tabrl.planning.average_reward.solver import best_gain
from tabrl.planning.bellman import SparseModel
from tabrl.planning.policy_evaluation import exact_value, policy_chain
from tabrl.planning.solvers.backward_induction import chain_within
from tabrl.problems.mdp.model import MDP
from tabrl.results.policy import Policy


def reward_per_step(mdp: MDP, policy: Policy, time_limit: int | None = None) -> float:
    """The policy's long-run reward per step from the start. Each ending, or time limit, starts an episode."""
    if time_limit is not None:
        chain, _ = policy_chain(mdp, _stationary(policy), time_limit)
        steps = chain_within(chain.paying(np.ones(chain.size)), 1.0, time_limit)[:-1]
        return exact_value(mdp, policy, 1.0, time_limit) / float(mdp.start @ steps)
    chain, states = _reached(mdp, policy)
    start = mdp.start[states]
    if not chain.ends:
        return float(start @ long_run_gains(chain)[: len(start)])
    return float(long_run_gains(restarting(chain, start), np.append(np.ones(len(start)), 0.0))[-1])


def optimal_reward_per_step(mdp: MDP) -> float:
    """The best `reward_per_step` with no time limit."""
    if "best gain" not in mdp.derived:
        mdp.derived["best gain"] = best_gain(mdp)
    return float(mdp.derived["best gain"])


def state_occupancy(mdp: MDP, policy: Policy) -> np.ndarray:
    """(S,) the expected steps taken in each state in an episode, or if none ends, the long-run shares."""
    chain, states = _reached(mdp, policy)
    found = np.zeros(mdp.states.size)
    found[states] = visits_or_shares(chain, mdp.start[states])
    return found


def _reached(mdp: MDP, policy: Policy) -> tuple[SparseModel, np.ndarray]:
    """The policy's chain on the states that it can reach from the start, and those."""
    chain, _ = policy_chain(mdp, _stationary(policy))
    states = np.flatnonzero(graphs.reachable(chain, mdp.start))
    return chain.within(states)[0], states


def _stationary(policy: Policy) -> Policy:
    if policy.horizon is not None:
        raise PolicyError(
            "A policy that depends on time has no long run. Solve the problem without a horizon."
        )
    return policy
