"""What is different about learning from bins, or from states that are met on first sight.

Such states may be aliased: several true states share one. The learned values are then not the truth, so
the result is judged by simulation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tabrl.errors import PolicyError, ProblemError, SettingError
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.model_based import ModelBased
from tabrl.learning.agents.schedules import Horizon, Power
from tabrl.learning.agents.td import QLambda, SarsaLambda
from tabrl.learning.runtime.curves import NEVER, Budget
from tabrl.learning.simulation import simulate
from tabrl.problems.protocol import Playable, Problem
from tabrl.problems.resolution import opened
from tabrl.problems.spaces.discovered import form_of, intervals_behind
from tabrl.problems.spaces.labels import Labels
from tabrl.problems.spaces.view import View
from tabrl.results.estimate import Estimate
from tabrl.results.learned import Learned
from tabrl.results.policy import Policy

PLENTY = 10_000_000  # steps: the default for compiled code behind bins
FOR_PICTURES = SarsaLambda(
    lam=0.95, alpha=Horizon(0.1), epsilon=Power(start=0.6, scale=200_000, end=0.01, by="step")
)


def is_compiled_behind_bins(problem: Playable) -> bool:
    states = getattr(problem, "states", None)
    return (
        problem.ran_on == "compiled simulator"
        and isinstance(states, Labels)
        and bool(intervals_behind(states))
    )


def default_agent(problem: Problem, budget: Budget) -> tuple[Agent, dict[str, str]]:
    """The agent, and what the result says of the choice.

    A model of bins stays wrong however long it is counted, since where a step leads depends on the place
    within the bin. Traces look past that, but need many more steps. Where distant places look alike, a model
    or any off-policy rule finds shortcuts that do not exist. docs/methods/bins.md has the studies.
    """
    if problem.model is None and intervals_behind(problem.states) and PLENTY // 2 <= budget.steps < NEVER:
        return QLambda(lam=0.8), {"agent_chosen": "model-free, which does better on bins in a long run"}
    if getattr(problem, "shows_pictures", False) and problem.states.grows and 50_000 <= budget.steps < NEVER:
        return FOR_PICTURES, {"agent_chosen": "on-policy, since pictures of different places may look alike"}
    return ModelBased(), {}


def continuing(view: View, earlier: Learned | None) -> View:
    """The view in which a run goes on with the states that it had."""
    return (
        view if earlier is None else replace(view, known_states=earlier.states, known_actions=earlier.actions)
    )


def check_same_view(problem: Problem, earlier: Learned | None) -> None:
    if earlier is None:
        return
    for name, now, then in (
        ("observe", problem.states, earlier.states),
        ("actions", problem.actions, earlier.actions),
    ):
        if (now.open_ended or then.open_ended) and form_of(now) != form_of(then):
            raise SettingError(f"The run to continue had another `{name}`. Leave it out, or start a new run.")


def with_score(result: Learned, source: Any, problem: Problem) -> Learned:
    """Where there is no model for the states that were learned on, the result gets a simulated score."""
    if problem.model is None and (problem.states.open_ended or problem.actions.open_ended):
        result.policy.legal = getattr(problem, "legal", None)
        result.scoring = _Scoring(
            source, result.policy, result.gamma, result.seed or 0, result.steps, result.episodes
        )
    return result


@dataclass
class _Scoring:
    """Simulates when the score is first looked at, so that a run takes only the steps that it was given."""

    source: Any
    policy: Policy
    gamma: float
    seed: int
    steps: int
    episodes: int

    def __call__(self) -> dict[str, Estimate]:
        view = View(None, None, self.policy.states, self.policy.actions, followed=True)
        with opened(self.source, view) as problem:
            # As `evaluate` would have it, unless episodes turn out not to end.
            ends = problem.time_limit is not None or self.episodes > 0
            discounts = dict.fromkeys(
                [1.0] * ends + [self.gamma] if problem.gamma is None else [problem.gamma]
            )
            seed = self.seed ^ 1 << 62  # not the run's, whose first episodes the policy has learned from
            for gamma in discounts:
                try:
                    terms = gamma, problem.time_limit, None, seed
                    return {
                        "score": simulate(
                            problem, self.policy, *terms, own_limit=True, steps=self.steps // 10
                        )
                    }
                except (ProblemError, PolicyError) as error:
                    why = str(error)
        return {"score": Estimate.unsupported(why)}

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A result that is pickled takes its score along, and not the environment."""
        return partial, (dict, self())
