"""One learner on one problem: its arrays, and the driving of the compiled loop in short chunks."""

import ctypes
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tabrl.errors import FileError, ProblemError, SettingError
from tabrl.kernels import rng
from tabrl.kernels.learning import behaviours, environments, loop
from tabrl.kernels.learning.q_table import PAIR, STATE, Values, allow
from tabrl.kernels.learning.schedules import Now
from tabrl.kernels.users.simulators import BadOutcome
from tabrl.learning.agents.agent import Agent
from tabrl.learning.runtime import bridges, tables
from tabrl.learning.runtime.curves import NEVER
from tabrl.learning.runtime.fixed_policy import Following
from tabrl.learning.runtime.memory import Memory, with_room
from tabrl.learning.runtime.ties import toward_finishing
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.mdp.model import MDP
from tabrl.problems.resolution import Resolved
from tabrl.problems.simulator.simulator import Simulator

CHUNK_SECONDS = 0.05
NOWHERE = np.iinfo(np.int32).max  # in `exits`: the pair has not left its state


class Run:
    """Runs `agent` once for each seed in turn. With `following`, it learns that policy's state values."""

    def __init__(
        self,
        problem: Resolved,
        agent: Agent,
        gamma: float,
        seeds: np.ndarray,
        following: Following | None = None,
        time_limit: int | None = None,
    ) -> None:
        """`time_limit` replaces the limit of a model or simulator, or adds to an environment's own."""
        self.problem, self.agent, self.following, self.keys = problem, agent, following, rng.keys(seeds)
        self.time_limit = time_limit or (not isinstance(problem, Stepped) and problem.time_limit) or NEVER
        self.interpreted = isinstance(problem, Stepped) or (
            isinstance(problem, Simulator) and not problem.compile
        )
        self.longest_episode = 1_000_000 if self.interpreted else 100_000_000  # where only episodes count
        states, width = problem.states.size, 1 if following else problem.actions.size
        endless = isinstance(problem, MDP) and problem.landing is None and not tables.resting(problem).any()
        self.memory = memory = Memory(states, width, gamma, problem.time_limit, endless)

        pairs = memory.array("pairs", memory.pairs, PAIR)
        pairs["q"] = memory.initial = self._initial().ravel()
        self.cursors = memory.array("cursor", 1, loop.CURSOR)
        self.cursors["state"] = loop.BETWEEN_EPISODES
        self.exits = memory.array("exits", memory.pairs if gamma == 1 and not following else 0, np.int32)
        self.exits[:] = NOWHERE
        menus = (np.zeros(size, np.uint32) for size in (memory.pairs, memory.pairs, states))
        self.values = Values(np.zeros(states, STATE), pairs, *menus, width)  # type: ignore[call-arg, arg-type]
        self._allowed = np.ones((states, width), bool)
        if problem.allowed is not None and not following:
            self._allowed[:] = problem.allowed
        allow(self.values, 0, self._allowed)

        self.rule = agent.rule(memory)
        self.behaviour = following.behaviour if following else agent.behaviour(memory)
        self.world: Any = None
        self.notes: dict[str, Any] = {}  # what the agent says of its latest conclusion
        self._seed, self._chunk = int(seeds[0]), 1 if self.interpreted else 2048

    def _initial(self) -> np.ndarray:
        initial: Any = getattr(self.agent, "initial", 0.0)
        table = np.empty((self.memory.states, self.memory.width))
        if np.ndim(initial) and initial.shape not in (table.shape, table.shape[:1]):
            wanted = table.shape[:1] if self.following else table.shape
            raise SettingError(f"initial must be a number or have the shape {wanted}, not {initial.shape}.")
        table[:] = initial[:, None] if np.ndim(initial) == 1 else initial
        if isinstance(self.problem, MDP):
            table[tables.resting(self.problem)] = 0.0
        return table

    def _connect(self) -> Any:
        """The world. What it holds by address is kept alive here."""
        problem = self.problem
        if isinstance(problem, MDP):
            starts = getattr(self.agent, "exploring_starts", False) and not self.following
            return tables.table_of(problem, starts)
        self._bits = np.random.SFC64(0)
        handles = self._bits.ctypes
        stream = np.ctypeslib.as_array((ctypes.c_uint64 * 5).from_address(handles.state_address))
        if isinstance(problem, Stepped):
            # The first run of an environment gets the user's own seed, and a continuation another.
            seed = int(self.keys[0] >> np.uint64(1)) ^ self.steps if self.steps else self._seed
            on_mask = self.following.on_mask if self.following else self._on_mask
            self._bridge = bridges.env_bridge(problem, seed, on_mask)
        elif problem.compile:
            self._function = problem.compiled
            return environments.Compiled(self._function.address, handles.bit_generator.value or 0, stream)
        else:
            rng = np.random.Generator(self._bits)
            self._bridge = bridges.simulator_bridge(problem, rng, lambda: int(self.cursors["state"][0]))
        return environments.Interpreted(id(self._bridge[0]), id(self._bridge[1]), stream)

    def _on_mask(self, state: int, allowed: np.ndarray) -> None:
        self._allowed[state] = allowed
        allow(self.values, state, self._allowed[state : state + 1])

    @property
    def steps(self) -> int:
        return int(self.cursors["steps"][0])

    @property
    def episodes(self) -> int:
        return int(self.cursors["episodes"][0])

    def go(self, stops: np.ndarray, totals: np.ndarray, tick: Callable[[], None] | None = None) -> None:
        """Take every run past each of `stops`, noting its `totals` there. `tick` is called between chunks."""
        if self.world is None:
            self.world = self._connect()
        by_episodes = stops[-1, 0] == NEVER and self.time_limit == NEVER
        if by_episodes and self.memory.endless:
            raise SettingError(f"{self.problem.name} never ends, so give the budget in steps, not episodes.")
        changing = [*self.memory.arrays.values(), self.values.states, self.values.tied] * (len(self.keys) > 1)
        fresh = [array.copy() for array in changing]
        resets = [(to.ctypes.data, of.ctypes.data, to.nbytes) for to, of in zip(changing, fresh, strict=True)]
        position = np.zeros(2, np.int64)
        copies = np.array(resets, np.int64).reshape(-1, 3)
        course = loop.Course(self.keys, stops, totals, position, copies, self.time_limit, self.exits)
        while position[0] < len(self.keys):
            self._run_chunk(course)
            if by_episodes and self.cursors["age"][0] > self.longest_episode:
                raise ProblemError(
                    f"An episode has not ended after {self.longest_episode:,} steps. "
                    "Give it a time limit; or give evaluate a gamma below 1, or learn a budget in steps."
                )
            if tick:
                tick()

    def _run_chunk(self, course: loop.Course) -> None:
        self.rule = rule = with_room(self.rule)
        budget = min(self._chunk, len(rule.pool) - rule.used[0] - 1) if hasattr(rule, "pool") else self._chunk
        began = time.perf_counter()
        try:
            signal = loop.run(
                self.world, self.behaviour, rule, self.values, self.cursors, course, int(budget)
            )
        except BadOutcome as error:
            assert isinstance(self.problem, Simulator)
            source = bridges.simulator_source(self.problem, *error.args[:2])
            raise bridges.bad_outcome(self.problem.states, source, *error.args[2:]) from None
        except Exception as error:
            if isinstance(self.world, environments.Compiled):
                error.add_note(
                    "This came from the Simulator's compiled code. With compile=False, it shows the line."
                )
            raise
        speedup = CHUNK_SECONDS / max(time.perf_counter() - began, 1e-6)
        self._chunk = int(min(max(1, budget * min(speedup, 16)), 1 << 24))
        if signal == loop.STUCK:
            state = int(self.cursors["state"][0])
            if self.following:
                raise self.following.complaint(state, int(self.cursors["age"][0]))
            self.greedy()  # values that overflowed leave no best action either
            raise ProblemError(f"No action is legal in state {self.problem.states[state]!r}, but it goes on.")

    def _now(self) -> Now:
        cursor = self.cursors[0]
        return Now(self.steps, self.episodes, self.episodes - int(cursor["truncations"]), int(cursor["age"]))

    def settle(self) -> None:
        """Use the steps of the episode under way, as if it had been truncated."""
        state, action = int(self.cursors["state"][0]), int(self.cursors["action"][0])
        if state != loop.BETWEEN_EPISODES and hasattr(self.rule, "cut") and self.rule.used[0]:
            loop.settle(self.behaviour, self.rule, self.values, state, action, self._now())

    def table(self, field: str) -> np.ndarray:
        """A copy of the (S, width) "q" or "visits"."""
        return self.values.pairs[field].reshape(self._allowed.shape).copy()

    def allowed(self) -> np.ndarray:
        """(S, A) bool. A state that allows nothing is never acted in, but still needs an answer."""
        return self._allowed | (self.values.menu_size == 0)[:, None]

    def greedy(self) -> tuple[np.ndarray, np.ndarray]:
        """The action values, -inf where not allowed, and each state's best action."""
        q = self.table("q")
        if not np.isfinite(q).all():
            raise ProblemError("The values overflowed. Use a smaller step size, or smaller rewards.")
        q[~self.allowed()] = -np.inf
        choices = self.values.tied[:: self.memory.width].astype(np.int32)
        if len(self.exits):
            exits = self.exits.reshape(q.shape)
            leaving = (q == self.values.states["top"][:, None]) & (exits < len(q))
            if leaving[self.values.states["ties"] > 1].any():
                toward_finishing(choices, leaving, exits)
        return q, choices

    def exploring_weights(self) -> np.ndarray:
        """(S, A): how the behaviour would act now."""
        weights = np.zeros(self._allowed.shape)
        behaviours.tabulate(self.behaviour, self.values, self._now()._replace(age=1), weights)
        return weights

    def snapshot(self) -> dict[str, np.ndarray]:
        return self.memory.snapshot(self.rule) | {"allowed": self._allowed.copy()}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        self.rule = self.memory.restore(self.rule, saved)
        cursor, allowed = self.cursors[0], saved.get("allowed")
        if not (
            allowed is not None
            and allowed.shape == self._allowed.shape
            and -1 <= cursor["state"] < self.problem.states.size
            and -1 <= cursor["action"] < self.problem.actions.size
            and 0 <= cursor["age"] <= min(cursor["steps"], self.time_limit - 1)
            and 0 <= cursor["episodes"] <= cursor["steps"] < NEVER
        ):
            raise FileError("The run cannot be continued: its saved position is damaged.")
        if isinstance(self.problem, Stepped):
            self._allowed[:] = allowed
        self.values.states["visits"] = self.table("visits").sum(axis=1)
        allow(self.values, 0, self._allowed)
        if isinstance(self.problem, Stepped):  # an environment cannot be put back where it stood
            self.settle()
            cursor["state"], cursor["age"] = loop.BETWEEN_EPISODES, 0
            cursor["earned"] = 0.0
