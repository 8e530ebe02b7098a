"""A run from its settings to its `Learned`, which may carry on from an earlier one."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tabrl.errors import FileError, Interrupted, SettingError
from tabrl.kernels.learning.loop import TOTALS
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.settings import from_text
from tabrl.learning.runtime import curves, scores
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import Following
from tabrl.learning.runtime.metrics import COLUMNS, tracker
from tabrl.learning.runtime.runner import Run
from tabrl.problems.fingerprints import fingerprint
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.mdp.model import MDP
from tabrl.problems.resolution import Resolved
from tabrl.problems.simulator.simulator import Simulator
from tabrl.results.learned import Learned
from tabrl.results.policy import Policy

Progress = Callable[[int, int], None]  # the steps or episodes done, and their total


@dataclass
class Session:
    problem: Resolved
    agent: Agent
    gamma: float
    seed: int
    budget: Budget
    following: Following | None = None
    track: str | None = None
    earlier: Learned | None = None

    def result(self, progress: Progress | None = None) -> Learned:
        run = self.start()
        try:
            self.complete(run, progress)
        except KeyboardInterrupt:
            raise Interrupted(self._describe(run, interrupted=True)) from None
        return self._describe(run, interrupted=False)

    def start(self) -> Run:
        run = Run(self.problem, self.agent, self.gamma, np.array([self.seed]), self.following)
        if self.earlier:
            if _identity(self.earlier)["problem"] != self._identity()["problem"]:
                raise SettingError(
                    f"The run was on another problem, or with other arguments or another policy "
                    f"({self.earlier.problem}). To start from its values here, give them as `initial`."
                )
            run.restore(self.earlier.checkpoint)
            self.budget = self.budget.after(run.steps, run.episodes)
        self.stops = self.budget.stops()
        self.totals = np.zeros(len(self.stops), TOTALS)  # a point that was not observed keeps 0 steps
        self.values = np.full(len(self.stops), math.nan)
        marks = self.stops[:, int(self.budget.clock == "episodes")]
        self._next = int(np.searchsorted(marks, getattr(run, self.budget.clock), side="right"))
        if self.earlier:
            self._keep_earlier_points(self.earlier.checkpoint, marks)
        return run

    def _keep_earlier_points(self, saved: dict[str, np.ndarray], marks: np.ndarray) -> None:
        totals, values = saved.get("totals", np.empty(0)), saved.get("tracked", np.empty(0))
        if totals.dtype != TOTALS or totals.shape != values.shape:
            raise FileError("The run cannot be continued: its saved curve is damaged.")
        points = np.searchsorted(marks, totals[self.budget.clock])
        passed = points < self._next
        self.totals[points[passed]], self.values[points[passed]] = totals[passed], values[passed]

    def complete(self, run: Run, progress: Progress | None = None) -> None:
        clock = self.budget.clock
        before = getattr(run, clock)

        def tick() -> None:
            if progress:
                progress(getattr(run, clock) - before, getattr(self.budget, clock) - before)

        stride = 1 if self.track else len(self.stops)
        measure = self.track and tracker(self.track, run, self.criterion)
        for point in range(self._next, len(self.stops), stride):
            run.go(self.stops[point : point + stride], self.totals[None, point : point + stride], tick)
            if measure:
                self.values[point] = measure()

    @property
    def criterion(self) -> float | None:
        return None if self.agent.averages else self.gamma

    def _identity(self) -> dict[str, Any]:
        problem = self.problem
        parts: list[Any] = [problem.states.size, problem.actions.size, problem.time_limit]
        parts.append(fingerprint(problem) if isinstance(problem, MDP) else problem.name)
        if isinstance(problem, Stepped) and problem.env.unwrapped.spec:
            parts.append(fingerprint(problem.env.unwrapped.spec.kwargs))
        bare = replace(self.agent, initial=0.0) if hasattr(self.agent, "initial") else self.agent  # type: ignore[call-arg]
        uniform = self.following and self.following.uniform
        return {"problem": parts, "agent": bare.text(), "uniform": uniform, "track": self.track}

    def _describe(self, run: Run, interrupted: bool) -> Learned:
        seen = np.diff(np.maximum.accumulate(self.totals["steps"]), prepend=0) > 0
        totals, values = self.totals[seen], self.values[seen]
        checkpoint = run.snapshot() | {"totals": totals, "tracked": values}
        checkpoint["identity"] = np.frombuffer(json.dumps(self._identity()).encode(), np.uint8)
        run.settle()

        problem = self.problem
        fields: dict[str, Any]
        if self.following:
            fields = {
                "v": run.greedy()[0][:, 0],
                "visits": run.table("visits")[:, 0],
                "policy": self.following.policy,
            }
        else:
            q, choices = self.agent.conclude(run)
            fields = {"q": q, "v": q.max(axis=1), "visits": run.table("visits")}
            fields["policy"] = Policy(problem.states, problem.actions, choices)
        details = {"ran_on": _where(problem), "truncated_episodes": int(run.cursors["truncations"][0])}
        details |= self.agent.facts(run.rule) | run.notes
        if isinstance(problem, MDP) and not self.agent.averages:
            details["learned_start_value"] = float((problem.start * fields["v"]).sum())
        if isinstance(problem, MDP) and not interrupted:
            fields["scoring"] = partial(
                scores.scores, problem, fields["policy"], self.criterion, not self.following
            )
        if interrupted:
            details["interrupted"] = True
        return Learned(
            method=self.earlier.method if self.earlier else repr(self.agent),
            problem=problem.name,
            gamma=self.gamma,
            states=problem.states,
            actions=problem.actions,
            seed=self.seed,
            steps=run.steps,
            episodes=run.episodes,
            grid=problem.grid,
            details=details,
            history=curves.columns(totals) | ({COLUMNS[self.track]: values} if self.track else {}),
            checkpoint=checkpoint,
            **fields,
        )


def _where(problem: Resolved) -> str:
    if isinstance(problem, MDP):
        return "table"
    return "compiled simulator" if isinstance(problem, Simulator) and problem.compile else "python step"


def _identity(result: Learned) -> dict[str, Any]:
    if "identity" not in result.checkpoint:
        raise SettingError(
            f"Only a result of learn or predict on a problem can be continued, not of {result.method}."
        )
    return json.loads(result.checkpoint["identity"].tobytes())


def inherited(earlier: Learned, agent: Agent | None, gamma: Any, seed: Any) -> dict[str, Any]:
    """The earlier run's settings. Those given again must be the same."""
    identity = _identity(earlier)
    kept = identity | {"agent": from_text(identity["agent"]), "gamma": earlier.gamma, "seed": earlier.seed}
    if agent is not None and hasattr(agent, "initial"):
        agent = replace(agent, initial=0.0)  # type: ignore[call-arg]
    for name, given in {"agent": agent, "gamma": gamma, "seed": seed}.items():
        if given is not None and given != kept[name]:
            raise SettingError(
                f"The run to continue has the {name} {kept[name]!r}, not {given!r}. Leave {name} out, "
                "or start a new run with the old values as `initial`."
            )
    return kept
