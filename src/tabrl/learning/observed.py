"""What is different about learning from bins, or from states that are met on first sight.

Such states may be aliased: several true states share one. The learned values are then not the truth, so
the result is judged by simulation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tabrl.errors import PolicyError, ProblemError, SettingError
from tabrl.learning.simulation import simulate
from tabrl.problems.protocol import Problem
from tabrl.problems.resolution import opened
from tabrl.problems.spaces.discovered import form_of
from tabrl.problems.spaces.view import View
from tabrl.results.estimate import Estimate
from tabrl.results.learned import Learned
from tabrl.results.policy import Policy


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
        result.scoring = _Scoring(source, result.policy, result.gamma, result.seed or 0, result.steps)
    return result


@dataclass
class _Scoring:
    """Simulates when the score is first looked at, so that a run takes only the steps that it was given."""

    source: Any
    policy: Policy
    gamma: float
    seed: int
    steps: int

    def __call__(self) -> dict[str, Estimate]:
        view = View(None, None, self.policy.states, self.policy.actions, followed=True)
        with opened(self.source, view) as problem:
            limit = problem.time_limit
            gamma = (1.0 if limit else self.gamma) if problem.gamma is None else problem.gamma
            try:
                # Its seed is not the run's, whose first episodes the policy has learned from.
                terms = gamma, limit, None, self.seed ^ 1 << 62
                return {
                    "score": simulate(problem, self.policy, *terms, own_limit=True, steps=self.steps // 10)
                }
            except (ProblemError, PolicyError) as error:
                return {"score": Estimate.unsupported(str(error))}

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A result that is pickled takes its score along, and not the environment."""
        return partial, (dict, self())
