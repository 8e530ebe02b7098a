"""What one run of a sweep is, and making it for a batch of seeds in whatever thread or process it lands."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tabrl.digests import digest
from tabrl.errors import SettingError
from tabrl.experiments.batches import Batch, Columns, failed, joined
from tabrl.experiments.copies import Copies
from tabrl.experiments.lineups import Lineup
from tabrl.learning.runtime import curves
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.metrics import COLUMNS, Tracker, is_noted_by_the_loop
from tabrl.learning.runtime.runner import Run
from tabrl.learning.runtime.session import Session
from tabrl.problems.protocol import Playable
from tabrl.problems.sameness.fingerprint import OPENING, Fingerprint, Witness
from tabrl.problems.sameness.rollback import rolled_back
from tabrl.problems.sameness.snapshot import Snapshot

Measure = Callable[[Any], Mapping[str, float | None]]  # it takes whichever kind of result `learn` returns
Tick = Callable[[], None] | None  # called between chunks of steps
_TRIAL_SEED = 1_618_033_988  # any that is unlikely to be one of the sweep's
_MISTAKES = (NameError, AttributeError, TypeError)  # these would come back in every run


@dataclass(frozen=True)
class Job:
    """All that a run depends on, other than its seed."""

    problem: Copies
    lineup: Lineup
    budget: Budget
    track: str | None = None
    measure: Measure | None = None
    keep: bool = False
    final_only: bool = False  # the tracked value is wanted as a measure, and not as a curve

    def run(self, seeds: np.ndarray, tick: Tick = None) -> Batch:
        """A run that fails is listed. Only a wrong setting, which no seed would mend, is raised."""
        batches, left = [], seeds
        try:
            together = self._together(seeds, tick)
        except SettingError:
            raise
        except Exception:  # each on its own will tell whose fault it is
            together = None
        if together:
            batches, left = [together], np.setdiff1d(seeds, together.seeds)
        seated: list[Player] = []
        for place in range(len(left)):
            try:
                batches.append(self._alone(int(left[place]), tick, seated))
            except SettingError:
                raise
            except Exception as error:
                batches.append(failed(left[place : place + 1], error))
        return joined(batches)

    def _together(self, seeds: np.ndarray, tick: Tick) -> Batch | None:
        """All runs in the same calls to the loop, if nothing is wanted that only Python can give."""
        if self.measure or self.keep or self.problem.interpreted:
            return None
        with self.problem.open(0) as problem:
            players = self.lineup.players(problem)
            if any(one.seat.model is None and one.seat.states.open_ended for one in players):
                return None  # the loop cannot take back the states and masks that a run met
            if self.track and not is_noted_by_the_loop(self.track, players[0].agent):
                return None
            run = Run(problem, players, seeds, stable=self.budget.stable)
            tracker = Tracker(self.track, run.learners[0]) if self.track else None
            totals = run.go(self.budget.stops(), tick, tracker=tracker)
        batch = self._batch(seeds, totals, tracker.values if tracker else None)
        overflowed = ~np.isfinite(totals["errors"][:, -1]).all(axis=1)  # alone, these raise as `learn` does
        return batch.only(~overflowed) if overflowed.any() else batch

    def _alone(self, seed: int, tick: Tick, seated: list[Player]) -> Batch:
        """`seated` keeps the players for the next run, if a run changes nothing in them."""
        wanted = bool(self.measure or self.keep)
        with self.problem.open(seed) as problem:
            fingerprint = self.problem.fingerprint if wanted else Fingerprint()
            players = seated or self.lineup.players(problem)
            if problem is self.problem.original and not any(player.policy for player in players):
                seated[:] = players
            session = Session(problem, players, seed, self.budget, self.track, fingerprint=fingerprint)
            run = session.start()
            session.complete(run, tick and (lambda *_: tick()))
            batch = self._batch(
                np.array([seed]), session.totals[None], session.values if self.track else None
            )
            if wanted or not np.isfinite(session.totals["errors"][-1]).all():
                result = self.lineup.result(problem, session.describe(run))
                batch.measures |= self._measures(result, {"agent", "seed", *batch.curves})
                batch.results = {seed: result} if self.keep else {}
        return batch

    def _batch(self, seeds: np.ndarray, totals: np.ndarray, tracked: np.ndarray | None) -> Batch:
        batch = Batch(seeds, _curves(totals))
        if self.track and tracked is not None:
            tracked = tracked.reshape(len(seeds), -1)
            if self.final_only:
                batch.measures[COLUMNS[self.track]] = tracked[:, -1]
            else:
                batch.curves[COLUMNS[self.track]] = tracked
        return batch

    def _measures(self, result: object, taken: set[str]) -> Columns:
        try:
            numbers = self.measure(result) if self.measure else {}
        except _MISTAKES as error:
            raise SettingError(f"measure raised {type(error).__name__}: {error}") from error
        if not isinstance(numbers, Mapping):
            raise SettingError(f'measure must return a dict, such as {{"top": 1.5}}, not {numbers!r:.60}.')
        numbers = {name: v[()] if isinstance(v, np.ndarray) else v for name, v in numbers.items()}
        for name, number in numbers.items():
            if not isinstance(name, str) or name in taken:
                raise SettingError(
                    f"A measure's name must be text, and not one of {sorted(taken)}: {name!r}."
                )
            if not (number is None or isinstance(number, Real | Decimal | np.bool_)):
                raise SettingError(f"The measure {name!r} must be one number or None, not {number!r:.60}.")
        return {name: np.array([number], float) for name, number in numbers.items()}

    def trial(self, problem: Playable) -> tuple[Fingerprint, str]:
        """A short run: the problem's fingerprint, and a digest of what was earned and learned."""
        budget = Budget(min(self.budget.steps, OPENING), self.budget.episodes, points=1)
        run = Run(problem, self.lineup.players(problem), [_TRIAL_SEED])
        witness = Witness(problem, run.connection, run.request)
        try:
            outcome: object = run.go(budget.stops()), [learner.values("q") for learner in run.learners]
        except Exception as error:  # the real runs report it, if it befalls them
            outcome = type(error).__name__
        fingerprint = witness.fingerprint()
        return fingerprint, digest((outcome, fingerprint.answers))

    def behaviour(self) -> str:
        """The digest of a `trial` on the problem as a run meets it, which leaves no trace."""
        with self.problem.open(_TRIAL_SEED) as problem:
            interpreted = self.problem.interpreted
            with rolled_back(Snapshot(problem.sources())) if interpreted else nullcontext():
                return self.trial(problem)[1]


def _curves(totals: np.ndarray) -> Columns:
    """From (runs, points, players). Of several players, a column is the mean, and `name_0` the first's."""
    seats = [curves.columns(totals[..., seat]) for seat in range(totals.shape[2])]
    columns = dict(seats[0])
    for name in (name for name in seats[0] if len(seats) > 1 and name not in ("steps", "episodes")):
        columns[name] = np.mean([seat[name] for seat in seats], axis=0)
        columns |= {f"{name}_{place}": seat[name] for place, seat in enumerate(seats)}
    return columns
