"""A run from its settings to each player's result. It may carry on from earlier results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from tabrl.errors import Interrupted
from tabrl.kernels.learning.loop import TOTALS
from tabrl.learning.agents.memory import require
from tabrl.learning.runtime import curves, scores
from tabrl.learning.runtime.curves import NEVER, Budget
from tabrl.learning.runtime.identity import check_same_problem, identity
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.metrics import COLUMNS, tracker
from tabrl.learning.runtime.migration import upgraded
from tabrl.learning.runtime.runner import Run
from tabrl.problems.protocol import Playable
from tabrl.results.learned import Learned
from tabrl.results.policy import Policy

Progress = Callable[[int, int], None]  # the steps or episodes done, and their total
R = TypeVar("R")


@dataclass
class Session:
    """Call `result`; or `start`, `complete` and perhaps `describe`. `track` follows the first player."""

    problem: Playable
    players: Sequence[Player]
    seed: int
    budget: Budget
    track: str | None = None
    earlier: Sequence[Learned] = ()  # one for each player

    def result(self, combine: Callable[[list[Learned]], R], progress: Progress | None = None) -> R:
        """What `combine` makes of the players' results. After Ctrl-C, `Interrupted` holds it."""
        run = self.start()
        try:
            self.complete(run, progress)
        except KeyboardInterrupt:
            raise Interrupted(combine(self.describe(run, interrupted=True))) from None
        return combine(self.describe(run))

    def start(self) -> Run:
        for result, player in zip(self.earlier, self.players, strict=False):
            check_same_problem(result, player)
        saved = [upgraded(result.checkpoint, result.states.size) for result in self.earlier]
        run = Run(self.problem, self.players, [self.seed], stable=self.budget.stable, saved=saved)
        self.budget = self.budget.after(run.steps, run.episodes)
        self.stops = self.budget.stops()
        # A point that was not observed keeps 0 steps.
        self.totals = np.zeros((len(self.stops), len(self.players)), TOTALS)
        self.values = np.full(len(self.stops), math.nan)
        marks = self.stops[:, int(self.budget.clock == "episodes")]
        self._next = int(np.searchsorted(marks, getattr(run, self.budget.clock), side="right"))
        for seat, checkpoint in enumerate(saved):
            totals, values = checkpoint.get("totals", np.empty(0)), checkpoint.get("tracked", np.empty(0))
            require(totals.dtype == TOTALS and totals.shape == values.shape, "curve")
            points = np.searchsorted(marks, totals[self.budget.clock])
            passed = points < self._next
            self.totals[points[passed], seat], self.values[points[passed]] = totals[passed], values[passed]
        return run

    def complete(self, run: Run, progress: Progress | None = None) -> None:
        clock = self.budget.clock
        before = getattr(run, clock)

        def tick() -> None:
            if progress:
                progress(getattr(run, clock) - before, getattr(self.budget, clock) - before)

        stride = 1 if self.track else len(self.stops)
        measure = tracker(self.track, run) if self.track else None
        for point in range(self._next, len(self.stops), stride):
            run.go(self.stops[point : point + stride], tick, self.totals[None, point : point + stride])
            if measure:
                self.values[point] = measure()

    def describe(self, run: Run, interrupted: bool = False) -> list[Learned]:
        """Each player's result. The run cannot go on after this."""
        facts: dict[str, object] = {"ran_on": self.problem.ran_on, "truncated_episodes": run.truncations}
        if interrupted:
            facts["interrupted"] = True
        elif self.budget.stable != NEVER:
            capped = "steps" if run.steps >= self.budget.steps else "episodes"
            facts["stopped_by"] = "stable" if run.quiet_steps >= self.budget.stable else capped
        return [self._learned(run, seat, checkpoint, facts) for seat, checkpoint in enumerate(run.finish())]

    def _learned(
        self, run: Run, seat: int, checkpoint: dict[str, np.ndarray], facts: dict[str, object]
    ) -> Learned:
        learner, player = run.learners[seat], self.players[seat]
        seen = np.diff(np.maximum.accumulate(self.totals["steps"][:, seat]), prepend=0) > 0
        totals, values = self.totals[seen, seat], self.values[seen]
        checkpoint |= {"totals": totals, "tracked": values, "identity": identity(player, self.track)}

        q, choices, notes = learner.conclude()
        v, visits, model = q.max(axis=1), learner.values("visits"), player.seat.model
        policy = (
            player.policy.policy if player.policy else Policy(learner.states, player.seat.actions, choices)
        )
        details = facts | player.agent.facts(learner.rule) | notes
        if model and not player.agent.averages:
            details["learned_start_value"] = float((model.start * v).sum())
        result = Learned(
            method=self.earlier[seat].method if self.earlier else repr(player.agent),
            problem=player.seat.name,
            gamma=player.gamma,
            states=learner.states,
            actions=player.seat.actions,
            v=v,
            q=None if player.policy else q,
            policy=policy,
            visits=visits[:, 0] if player.policy else visits,
            seed=self.seed,
            steps=run.steps,
            episodes=run.episodes,
            grid=player.seat.grid,
            details=details,
            history=curves.columns(totals) | ({COLUMNS[self.track]: values} if self.track else {}),
            checkpoint=checkpoint,
            agent=player.agent,
        )
        if model and "interrupted" not in facts:
            result.scoring = partial(scores.scores, model, policy, player.criterion, not player.policy)
        return result
