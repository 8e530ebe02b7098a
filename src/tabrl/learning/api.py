"""`learn` and `predict` on a problem for one learner."""

from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import PolicyError, SettingError
from tabrl.files import PathLike
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.names import as_agent
from tabrl.learning.agents.td import TD
from tabrl.learning.observed import (
    PLENTY,
    check_same_view,
    continuing,
    default_agent,
    is_compiled_behind_bins,
    with_score,
)
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.identity import inherited
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.session import Progress, Session
from tabrl.learning.views import view_for
from tabrl.problems.protocol import Playable, Problem
from tabrl.problems.resolution import ProblemLike, opened
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.view import Observe, View
from tabrl.results.io import load_result
from tabrl.results.learned import Learned
from tabrl.results.result import Result

USUAL_GAMMA = 0.99


def learn_problem(
    problem: ProblemLike,
    agent: Agent | str | None,
    view: View,
    *,
    gamma: float | None,
    steps: float | None,
    episodes: float | None,
    stable: float | None,
    seed: int | None,
    track: str | None,
    points: int | None,
    resume: Result | PathLike | None,
    progress: Progress | None,
) -> Learned:
    chosen = None if agent is None else as_agent(agent, "learn")
    earlier = _earlier(resume)
    if earlier:
        kept = inherited(earlier, chosen, gamma, seed)
        chosen, gamma, seed = as_agent(kept["agent"], "learn"), kept["gamma"], kept["seed"]
        track = track or kept["track"]
        if earlier.q is None:
            raise SettingError("This result is from predict. Continue it with predict.")
    with opened(problem, continuing(view, earlier)) as resolved:
        check_same_view(resolved, earlier)
        budget = budget_for(resolved, steps, episodes, points, stable)
        chosen, said = (chosen, {}) if chosen else default_agent(resolved, budget)
        player = Player(resolved, chosen, control_gamma(resolved, chosen, gamma))
        track = checked_track(resolved, track, "learn")
        session = Session(resolved, [player], checks.seed(seed), budget, track, [earlier] if earlier else [])
        result: Learned = session.result(lambda results: results[0], progress)
        result.details |= said
        return with_score(result, problem, resolved)


def predict_problem(
    problem: ProblemLike,
    policy: Any,
    method: Agent | str | None,
    *,
    gamma: float | None,
    steps: float | None,
    episodes: float | None,
    seed: int | None,
    track: str | None,
    points: int | None,
    resume: Result | PathLike | None,
    progress: Progress | None,
    observe: Observe,
    actions: Bins | None,
) -> Learned:
    chosen = None if method is None else as_agent(method, "predict")
    earlier = _earlier(resume)
    if earlier:
        kept = inherited(earlier, chosen, gamma, seed)
        chosen, gamma, seed = as_agent(kept["agent"], "predict"), kept["gamma"], kept["seed"]
        if earlier.q is not None:
            raise SettingError("This result is from learn. Continue it with learn.")
        track = track or kept["track"]
        policy = earlier.policy if policy is None and not kept["uniform"] else policy
    with opened(problem, continuing(view_for(policy, observe, actions), earlier)) as resolved:
        check_same_view(resolved, earlier)
        gamma, track = checks.discount(gamma, resolved.gamma), checked_track(resolved, track, "predict")
        following = FixedPolicy(resolved, policy)
        if following.policy.horizon is not None:
            raise PolicyError(
                "predict needs a policy that does not depend on time. Use evaluate for this one."
            )
        if earlier and not (following.uniform and kept["uniform"]):
            _check_same_policy(following, earlier, kept.get("policy"))
        budget = budget_for(resolved, steps, episodes, points)
        player = Player(resolved, chosen or TD(), gamma, following)
        session = Session(resolved, [player], checks.seed(seed), budget, track, [earlier] if earlier else [])
        return session.result(lambda results: results[0], progress)


def _check_same_policy(following: FixedPolicy, earlier: Learned, mark: str | None) -> None:
    if following.mark != mark or not (
        mark or np.allclose(following.policy.to_weights(), earlier.policy.to_weights())
    ):
        remedy = "A file holds no code, so give that same function again" if mark else "Leave the policy out"
        raise SettingError(f"The run to continue followed another policy. {remedy}.")


def budget_for(
    problem: Playable,
    steps: float | None,
    episodes: float | None,
    points: int | None,
    stable: float | None = None,
) -> Budget:
    usual = 100_000 if problem.stateful else PLENTY if is_compiled_behind_bins(problem) else 1_000_000
    return Budget.of(steps, episodes, points, usual, stable)


def control_gamma(problem: Playable, agent: Agent, gamma: float | None) -> float:
    if not agent.averages:
        return checks.discount(gamma, USUAL_GAMMA if problem.gamma is None else problem.gamma)
    if gamma is not None:
        checks.discount(gamma)
    return 1.0


def checked_track(problem: Problem, track: str | None, verb: str) -> str | None:
    if track is not None and problem.model is None:
        raise SettingError(f"track needs a model to compute exact values from, and {problem.name} has none.")
    return (
        None
        if track is None
        else checks.choice(
            "track", track, ("greedy", "exploring", "regret") if verb == "learn" else ("error",)
        )
    )


def _earlier(resume: Result | PathLike | None) -> Learned | None:
    earlier = resume if resume is None or isinstance(resume, Result) else load_result(resume)
    if earlier is not None and not isinstance(earlier, Learned):
        raise SettingError(
            f"Only a result of learn or predict on a problem can be continued, not of {earlier.method}."
        )
    return earlier
