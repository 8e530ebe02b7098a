"""Learners on a problem: driving the compiled loop in short chunks."""

import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tabrl.errors import ProblemError, SettingError
from tabrl.kernels import rng
from tabrl.kernels.learning import loop, tracking
from tabrl.kernels.learning.schedules import Clock
from tabrl.learning.agents.memory import require
from tabrl.learning.runtime.curves import NEVER
from tabrl.learning.runtime.learner import Learner, Player
from tabrl.learning.runtime.metrics import Tracker
from tabrl.problems.connection import Request
from tabrl.problems.protocol import Playable

CHUNK_SECONDS = 0.05
_CONNECTION = "connection:"  # begins the names of its arrays in a checkpoint

Checkpoint = Mapping[str, np.ndarray]


class Run:
    """Seats `players` at `problem`, and runs them once for each seed in turn.

    Parameters
    ----------
    time_limit : int, optional
        Replaces the limit of a model or simulator, or adds to an environment's own.
    stable : int
        End a run once no greedy action has changed for this many steps.
    saved : sequence of checkpoints
        Each player's `snapshot`, to go on from.
    """

    def __init__(
        self,
        problem: Playable,
        players: Sequence[Player],
        seeds: Sequence[int] | np.ndarray,
        *,
        time_limit: int | None = None,
        stable: int = NEVER,
        saved: Sequence[Checkpoint] = (),
    ) -> None:
        self.problem, self.stable, self.keys = problem, stable, rng.keys(np.asarray(seeds))
        self.interpreted = problem.ran_on == "python step"
        self.longest_episode = 1_000_000 if self.interpreted else 100_000_000  # where only episodes count
        self._chunk = 1 if self.interpreted else 2048
        self.place = _checked_place(saved[0]) if saved else np.array([(0, 0, 0, -1, 0)], loop.PLACE)
        self.learners: list[Learner] = []
        self.request = self._request(players, int(seeds[0]), saved)
        self.connection = connection = problem.connect(self.request)
        self.time_limit = time_limit or connection.time_limit or NEVER
        for seat, player in enumerate(players):
            self.learners.append(Learner(player, connection.states[seat], connection.rows(seat)))
        if saved:
            self._restore(saved)

    def _request(self, players: Sequence[Player], seed: int, saved: Sequence[Checkpoint]) -> Request:
        learners = self.learners  # and not `self`, whose arrays would then wait for the garbage collector
        own = saved[0].items() if saved else ()
        return Request(
            # The first run of an environment gets the user's own seed, and a continuation another.
            seed=int(self.keys[0] >> np.uint64(1)) ^ self.steps if self.steps else seed,
            state=int(self.place["state"][0]),
            restrict=lambda player, state, allowed: learners[player].restrict(state, allowed),
            consults=[player.policy.consult if player.policy else None for player in players],
            exploring_starts=any(player.agent.explores_starts() and not player.policy for player in players),
            saved={
                name.removeprefix(_CONNECTION): array for name, array in own if name.startswith(_CONNECTION)
            },
        )

    @property
    def steps(self) -> int:
        return int(self.place["steps"][0])

    @property
    def episodes(self) -> int:
        return int(self.place["episodes"][0])

    @property
    def truncations(self) -> int:
        return int(self.place["truncations"][0])

    @property
    def quiet_steps(self) -> int:
        """The steps since any player's greedy action last changed."""
        return self.steps - max(int(learner.table.watch["changed"][0]) for learner in self.learners)

    def clock(self, player: int = 0) -> Clock:
        return self.learners[player].clock(self.episodes, self.truncations)

    def go(
        self,
        stops: np.ndarray,
        tick: Callable[[], None] | None = None,
        totals: np.ndarray | None = None,
        tracker: Tracker | None = None,
    ) -> np.ndarray:
        """Take every run past each of `stops`, and return the (runs, points, players) `totals` noted there.

        `tick` is called between chunks.
        """
        by_episodes = stops[-1, 0] == NEVER and self.time_limit == NEVER
        if by_episodes and self.learners[0].memory.endless:
            raise SettingError(f"{self.problem.name} never ends, so give the budget in steps, not episodes.")
        if totals is None:
            totals = np.zeros((len(self.keys), len(stops), len(self.learners)), loop.TOTALS)
        changing = [self.place, *(array for learner in self.learners for array in learner.changing())]
        copies = [(array, array.copy()) for array in changing if len(self.keys) > 1]
        resets = np.array([(to.ctypes.data, of.ctypes.data, to.nbytes) for to, of in copies], np.int64)
        progress, notes = np.zeros(2, np.int64), tracker.notes if tracker else tracking.NoNotes()
        plan = loop.RunPlan(
            self.keys,
            stops,
            totals,
            progress,
            resets.reshape(-1, 3),
            self.time_limit,
            self.stable,
            notes,
        )
        while progress[0] < len(self.keys):
            self._run_chunk(plan)
            if tracker:
                tracker.collect(self.clock())
            if by_episodes and self.place["age"][0] > self.longest_episode:
                raise ProblemError(
                    f"An episode has not ended after {self.longest_episode:,} steps. "
                    "Give it a time limit; or give evaluate a gamma below 1, or learn a budget in steps."
                )
            if tick:
                tick()
        return totals

    def _run_chunk(self, plan: loop.RunPlan) -> None:
        connection = self.connection
        budget = min(self._chunk, connection.make_room())
        for seat, learner in enumerate(self.learners):
            budget = min(budget, learner.make_room(connection.rows(seat)))
        learners = tuple(learner.compiled for learner in self.learners)
        began = time.perf_counter()
        try:
            signal = loop.run(connection.environment, learners, self.place, plan, budget)
        except Exception as error:
            connection.explain(error)
            for learner in self.learners:
                learner.agent.explain(error)
            raise
        speedup = CHUNK_SECONDS / max(time.perf_counter() - began, 1e-6)
        self._chunk = int(min(max(1, budget * min(speedup, 16)), 1 << 24))
        if signal >= loop.NO_MOVE:
            raise self.learners[signal - loop.NO_MOVE].complaint()

    def finish(self) -> list[dict[str, np.ndarray]]:
        """Let the learners use the episode under way, and return each one's checkpoint from before that.

        The checkpoints share the learners' arrays, so the run cannot go on afterwards.
        """
        common = {f"{_CONNECTION}{name}": array for name, array in self.connection.snapshot().items()}
        checkpoints = []
        for seat, learner in enumerate(self.learners):
            own = learner.snapshot()
            if learner.is_unsettled:
                own = {name: array.copy() for name, array in own.items()}
                learner.settle(self.clock(seat))
            checkpoints.append(own | {"place": self.place} | ({} if seat else common))
        return checkpoints

    def _restore(self, saved: Sequence[Checkpoint]) -> None:
        at = self.place[0]
        require(at["age"] < self.time_limit and self.connection.has_state(at["state"]), "place")
        for seat, (learner, checkpoint) in enumerate(zip(self.learners, saved, strict=True)):
            learner.restore(checkpoint)
            if self.problem.stateful:  # it cannot be put back where it stood
                learner.settle(self.clock(seat))
                learner.abandon_episode()
        if self.problem.stateful:
            at["state"], at["age"] = loop.BETWEEN_EPISODES, 0


def _checked_place(saved: Checkpoint) -> np.ndarray:
    place = saved.get("place", np.empty(0))
    require((place.shape, place.dtype) == ((1,), loop.PLACE), "place")
    steps, episodes, _, state, age = place[0]
    require(state >= loop.BETWEEN_EPISODES and 0 <= age <= steps and 0 <= episodes <= steps < NEVER, "place")
    return place.copy()
