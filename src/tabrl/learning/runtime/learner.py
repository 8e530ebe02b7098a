"""One learner's arrays, as Python sees them between calls to the loop."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError, SettingError, TabrlError
from tabrl.kernels.learning import behaviours, learner, q_table, tracking
from tabrl.kernels.learning.behaviours import NO_ACTION
from tabrl.kernels.learning.q_table import PAIR, WATCH, allow
from tabrl.kernels.learning.schedules import Clock
from tabrl.learning.agents.agent import Agent, Conclusion
from tabrl.learning.agents.memory import Memory, require
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.problems.mdp.sampling import is_endless, resting
from tabrl.problems.protocol import Seat
from tabrl.problems.spaces.labels import Labels

NOWHERE = np.iinfo(np.int32).max  # in `exits`: the pair has not left its state


class Player(NamedTuple):
    """Who sits in a seat. With a `policy`, the agent follows it and learns its state values."""

    seat: Seat
    agent: Agent
    gamma: float
    policy: FixedPolicy | None = None

    @property
    def criterion(self) -> float | None:
        """The discount, or None for the reward per step."""
        return None if self.agent.averages else self.gamma


class Learner:
    """`states` may grow as the run meets them, and the table has `rows` rows to begin with."""

    def __init__(self, player: Player, states: Labels, rows: int) -> None:
        self.player, self.states = player, states
        seat, self.agent, gamma, self.policy = player
        width = 1 if self.policy else seat.actions.size
        checks.table_size(rows, width)
        endless = getattr(seat, "endless", None) if seat.model is None else is_endless(seat.model)
        initial = partial(_initial_values, player, states.size, width)
        self.memory = memory = Memory(rows, width, gamma, seat.time_limit, endless, initial)
        self.cursor = memory.fixed("cursor", 1, learner.CURSOR)
        self.cursor["action"] = self.cursor["next_action"] = NO_ACTION
        self._ranked_rows = 0
        self._build()
        if seat.allowed is not None and not self.policy:
            self._allowed[: len(seat.allowed)] = seat.allowed
        self._rank()

    def _build(self) -> None:
        """Put the compiled pieces together from the memory's current arrays."""
        memory, width = self.memory, self.memory.width
        pairs = memory.per_pair("pairs", PAIR, start=_start_pairs)
        self._allowed = memory.per_state("allowed", (bool, (width,)), start=lambda new, _: new.fill(True))
        self._exits = np.empty(0, np.int32)
        if memory.gamma == 1 and not self.policy:
            self._exits = memory.per_pair("exits", np.int32, start=lambda new, _: new.fill(NOWHERE))
        if memory.rows > self._ranked_rows:
            # The ranking follows from the values, so it is not part of the memory.
            table = q_table.empty(pairs, memory.fixed("watch", 1, WATCH), width)
            if self._ranked_rows:
                table.states[: self._ranked_rows] = self.table.states
            self.table: q_table.QTable = table
        if self.policy:
            self.policy.make_room(self.states, memory.rows)
        self.rule = self.agent.rule(memory)
        self.behaviour = self.policy.behaviour if self.policy else self.agent.behaviour(memory)
        self.compiled = learner.Learner(
            self.table, self.behaviour, self.rule, self.cursor, self._exits, self._allowed
        )

    def _rank(self) -> None:
        allow(self.table, 0, self._allowed)
        self._ranked_rows = self.memory.rows

    def make_room(self, rows: int) -> int:
        """Prepare for a chunk of steps among `rows` states, and say how many it may have."""
        if self.memory.make_room(rows):
            self._build()
            if self.memory.rows > self._ranked_rows:
                self._rank()
        return self.memory.room

    def changing(self) -> list[np.ndarray]:
        """Every array that a run changes, unless it meets masks or new states."""
        return [*self.memory.arrays.values(), self.table.states, self.table.tied]

    def restrict(self, state: int, allowed: np.ndarray) -> None:
        """Take in the actions that a state turned out to allow."""
        if self.policy:
            self.policy.restrict(state, allowed)
        else:
            self._allowed[state] = allowed
            allow(self.table, state, self._allowed[state : state + 1])

    def clock(self, episodes: int, truncations: int) -> Clock:
        return Clock(
            int(self.cursor["steps"][0]), episodes, episodes - truncations, int(self.cursor["age"][0])
        )

    @property
    def is_unsettled(self) -> bool:
        """Whether its rule may hold steps of the episode under way, and has not yet learned from them."""
        return bool(self.cursor["age"][0]) and hasattr(
            getattr(self.rule, "inner", self.rule), "on_truncation"
        )

    def settle(self, clock: Clock) -> None:
        """Use the steps of the episode under way, as if it had been truncated."""
        if self.is_unsettled:
            learner.settle(self.compiled, clock)

    def abandon_episode(self) -> None:
        self.cursor[["action", "next_action", "age", "earned", "reward"]] = (
            NO_ACTION,
            NO_ACTION,
            0,
            0.0,
            0.0,
        )

    def complaint(self) -> TabrlError:
        """Why it has no action in the state where it stands."""
        state = int(self.cursor["state"][0])
        if self.policy:
            return self.policy.complaint(state, int(self.cursor["age"][0]))
        self.greedy()  # values that overflowed leave no best action either
        return ProblemError(f"No action is legal in state {self.states[state]!r}, but it goes on.")

    def values(self, field: Literal["q", "visits"]) -> np.ndarray:
        """A copy of the (S, width) estimates or counts."""
        return self.table.pairs[field].reshape(self._allowed.shape)[: self.states.size].copy()

    def allowed(self) -> np.ndarray:
        """(S, A) bool. A state that allows nothing is never acted in, but still needs an answer."""
        size = self.states.size
        allowed: np.ndarray = self._allowed[:size] | (self.table.legal_counts[:size] == 0)[:, None]
        return allowed

    def greedy(self) -> Conclusion:
        """The table's action values, -inf where not allowed, and each state's best action."""
        q, choices = self.values("q"), np.empty(self.states.size, np.int32)
        q += q_table.offset(self.table)
        if not np.isfinite(q).all():
            raise ProblemError("The values overflowed. Use a smaller step size, or smaller rewards.")
        q[~self.allowed()] = -np.inf
        if tracking.first_best(self.table, choices) and len(self._exits):
            tracking.greedy_actions(self.table, self._exits, tracking.links_for(self._exits, len(q)), choices)
        return Conclusion(q, choices, {})

    def conclude(self) -> Conclusion:
        """What to report: the agent's own conclusion, or else the greedy one."""
        return self.agent.conclude(self.rule, self.memory, self.allowed) or self.greedy()

    def exploring_weights(self, clock: Clock) -> np.ndarray:
        """(S, A): how the behaviour would act now."""
        if not hasattr(self.behaviour, "weigh"):
            raise SettingError(
                f"track='exploring' needs each action's chance, which {self.agent!r} does not give."
            )
        weights = np.zeros((self.states.size, self.memory.width))
        behaviours.tabulate(self.behaviour, self.table, clock._replace(age=1), weights)
        return weights

    def snapshot(self) -> dict[str, np.ndarray]:
        """What continuing needs, as views of the live arrays."""
        size = self.states.size
        return self.memory.snapshot(size) | {"leaders": self.table.states["leader"][:size].copy()}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        size, actions, seat = self.states.size, self.player.seat.actions.size, self.player.seat
        self.memory.restore(saved, size)
        self._build()
        at, leaders, width = self.cursor[0], saved.get("leaders", np.empty(0)), self.memory.width
        chosen = (at["action"], at["next_action"])
        require(
            0 <= at["state"] < max(size, 1) and all(NO_ACTION <= one < actions for one in chosen), "cursor"
        )
        require(0 <= at["age"] <= at["steps"] < checks.MAX_COUNT, "cursor")
        require(leaders.shape == (size,) and bool(((leaders >= -width) & (leaders < width)).all()), "leaders")
        if seat.allowed is not None and not self.policy:
            self._allowed[: len(seat.allowed)] = seat.allowed
        self.table.states["leader"][:size] = leaders
        self.table.states["visits"][:size] = self.values("visits").sum(axis=1)
        self._rank()


def _start_pairs(pairs: np.ndarray, initial: np.ndarray) -> None:
    pairs.reshape(initial.shape)["q"] = initial


def _initial_values(player: Player, states: int, width: int, first: int, end: int) -> np.ndarray:
    """For the rows from `first` up to `end`. A given table covers the `states` known at the start."""
    initial, model = np.asarray(player.agent.initial_values()), player.seat.model
    if initial.ndim and initial.shape not in ((states, width), (states,), (1, width)):
        wanted = (states,) if player.policy else f"{(states, width)} or {(1, width)}"
        raise SettingError(f"initial must be a number or have the shape {wanted}, not {initial.shape}.")
    if initial.ndim and initial.shape != (1, width):  # a single row serves every state
        initial = np.pad(initial.reshape(states, -1), ((0, max(end - states, 0)), (0, 0)))[first:end]
    if model is not None:
        initial = np.where(resting(model)[first:end, None], 0.0, initial)
    return np.broadcast_to(initial, (end - first, width))
