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
from tabrl.learning.runtime.identity import check_same_problem, fingerprint_of, identity
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.metrics import COLUMNS, Tracker
from tabrl.learning.runtime.migration import upgraded
from tabrl.learning.runtime.runner import Run
from tabrl.problems.protocol import Playable
from tabrl.problems.sameness.fingerprint import Fingerprint, Witness
from tabrl.problems.spaces.descriptions import described
from tabrl.results.learned import Learned
from tabrl.results.policy import NO_ACTION, Policy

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
    fingerprint: Fingerprint | None = None  # the problem's, if the run need not take it

    def result(self, combine: Callable[[list[Learned]], R], progress: Progress | None = None) -> R:
        """What `combine` makes of the players' results. After Ctrl-C, `Interrupted` holds it."""
        run = self.start()
        try:
            self.complete(run, progress)
        except KeyboardInterrupt:
            raise Interrupted(combine(self.describe(run, interrupted=True))) from None
        return combine(self.describe(run))

    def start(self) -> Run:
        if self.earlier:
            check_same_problem(self.earlier, self.players, self.problem)
        saved = [upgraded(result.checkpoint, result.states.size) for result in self.earlier]
        run = Run(self.problem, self.players, [self.seed], stable=self.budget.stable, saved=saved)
        if self.fingerprint is None:
            kept = fingerprint_of(self.earlier[0]) if self.earlier else None
            self.witness = Witness(self.problem, run.connection, run.request, kept)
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

        tracker = Tracker(self.track, run.learners[0]) if self.track else None
        try:
            if self._next < len(self.stops):
                run.go(self.stops[self._next :], tick, self.totals[None, self._next :], tracker)
        finally:
            if tracker:
                self.values[self._next :][: len(tracker.values)] = tracker.values

    def describe(self, run: Run, interrupted: bool = False) -> list[Learned]:
        """Each player's result. The run cannot go on after this."""
        facts: dict[str, object] = {"ran_on": self.problem.ran_on, "truncated_episodes": run.truncations}
        if interrupted:
            facts["interrupted"] = True
        elif self.budget.stable != NEVER:
            capped = "steps" if run.steps >= self.budget.steps else "episodes"
            facts["stopped_by"] = "stable" if run.quiet_steps >= self.budget.stable else capped
        quiet, checkpoints = run.quiet_steps, run.finish()
        checkpoints[0]["quiet_steps"] = np.array(quiet)
        checkpoints[0]["fingerprint"] = (self.fingerprint or self.witness.fingerprint()).to_array()
        return [self._learned(run, seat, checkpoint, facts) for seat, checkpoint in enumerate(checkpoints)]

    def _learned(
        self, run: Run, seat: int, checkpoint: dict[str, np.ndarray], facts: dict[str, object]
    ) -> Learned:
        learner, player = run.learners[seat], self.players[seat]
        seen = np.diff(np.maximum.accumulate(self.totals["steps"][:, seat]), prepend=0) > 0
        totals, values = self.totals[seen, seat], self.values[seen]
        checkpoint |= {"totals": totals, "tracked": values, "identity": identity(player, self.track)}

        q, choices, notes = learner.conclude()
        v, visits, model = q.max(axis=1), learner.values("visits"), player.seat.model
        details = facts | described(learner.states, player.seat.actions)
        if model is None and learner.states.open_ended:  # the policy falls back where nothing was learned
            met = visits.any(axis=1)
            choices, details["states_met"] = np.where(met, choices, NO_ACTION), int(met.sum())
        policy = (
            player.policy.policy if player.policy else Policy(learner.states, player.seat.actions, choices)
        )
        details |= player.agent.facts(learner.memory) | notes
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
            policy=None if player.policy and player.policy.consultation else policy,  # type: ignore[arg-type]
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
