"""How the loop steps a PettingZoo environment.

An agent that is truncated while others play on has no later step to learn in, so it counts as terminated.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import isfinite, prod
from typing import Any

import numpy as np

from tabrl.errors import ProblemError
from tabrl.games.forms.codes import bases_of, decoded
from tabrl.games.protocol import GameSeat
from tabrl.kernels.learning.environments import GO_ON, TRUNCATED, Interpreted, Outcome
from tabrl.kernels.learning.games import LEFT, WAITING, Coded, Played, Roster
from tabrl.kernels.streams import Stream
from tabrl.problems.connection import Connection, Request, reward_of
from tabrl.problems.gym.connection import sender
from tabrl.problems.gym.masks import MASK, mask_noter
from tabrl.problems.spaces.indexing import Capacity, indexer

Ending = tuple[int, Any, Any]  # a truncated player, and its last observation and info


class _Chair:
    """Between one agent's observations and actions, and its player's indices."""

    def __init__(self, seat: GameSeat, player: int, request: Request) -> None:
        self.states, self._index_of = indexer(seat.states, seat.name)
        self.capacity, self._send = Capacity(self.states, seat.actions.size), sender(seat.actions)
        own = request._replace(restrict=lambda _, state, allowed: request.restrict(player, state, allowed))
        self._note_mask, self._masks = mask_noter(own, seat.actions)
        self._consult, self._exact = request.consults[player] if request.consults else None, None

    def see(self, observation: Any, info: Any, truncated: bool = False) -> int:
        """The state in which the player is to move, or WAITING if it was cut off out of turn."""
        mask = info.get(MASK) if info else None
        if type(observation) is np.ndarray:
            observation = observation if observation.ndim else observation.item()  # which can be hashed
        elif mask is None and isinstance(observation, dict):
            mask = observation.get(MASK)
        if truncated and mask is not None and not np.any(mask):
            return WAITING
        state = self._index_of(observation)
        if mask is not None or state in self._masks:
            self._note_mask(state, observation, mask, truncated)
        if self._consult is not None:
            self._exact = self._consult(state, observation)
        return state

    def action(self, index: int) -> Any:
        return index if self._send is None else self._send(index) if self._exact is None else self._exact


class _ZooConnection(Connection, ABC):
    def __init__(self, env: Any, agents: Sequence[Any], seats: Sequence[GameSeat], request: Request) -> None:
        self._env, self._agents, self._name, self._seeds = env, agents, seats[0].name, [request.seed]
        self._players = {agent: player for player, agent in enumerate(agents)}
        self._chairs = [_Chair(seat, player, request) for player, seat in enumerate(seats)]
        self._bases, self._stream = bases_of([seat.actions for seat in seats]), Stream()
        self._places = [prod(self._bases[player + 1 :]) for player in range(len(agents))]  # of each digit
        rows, rewards = np.full((2, len(agents)), WAITING), np.zeros(len(agents))
        # Python writes to a memoryview several times faster than to an array.
        self._paid: Any = rewards.data
        self._rows, self._side = [row.data for row in rows], 0
        self._waiting, self._unpaid = rows[0].copy().data, rewards.copy().data
        self.functions = self._reset, self._step
        reset, step = map(id, self.functions)
        rules, roster = (
            Coded(Interpreted(reset, step, self._stream.words), self._bases, rewards),
            Roster(rows),
        )
        super().__init__(Played(rules, roster, roster), [chair.states for chair in self._chairs], None)

    @abstractmethod
    def _reset(self, _: int) -> Outcome: ...

    @abstractmethod
    def _step(self, code: int) -> Outcome: ...

    def _next_row(self) -> memoryview:
        self._side ^= 1
        row: memoryview = self._rows[self._side]
        row[:], self._paid[:] = self._waiting, self._unpaid
        return row

    def _player(self, agent: object) -> int:
        try:
            return self._players[agent]
        except KeyError:
            raise ProblemError(
                f"{self._name} has the agent {agent!r}, which is not in possible_agents."
            ) from None

    def _pay(self, player: int, reward: Any) -> None:
        self._paid[player] += (
            reward if type(reward) in (int, float) and isfinite(reward) else reward_of(self._name, reward)
        )

    def _end(self, row: memoryview, truncated: list[Ending]) -> Outcome:
        for player, observation, info in truncated:
            row[player] = self._chairs[player].see(observation, info, truncated=True)
        return (self._side, 0.0, TRUNCATED) if truncated else (~self._side, 0.0, GO_ON)

    def _begun(self, outcome: Outcome) -> Outcome:
        if outcome[0] < 0 or outcome[2] != GO_ON:
            raise ProblemError(f"{self._name} has no agent left to move after reset.")
        return outcome

    def rewards(self, payoff: float) -> Sequence[float]:
        """With the states, since the successor says nothing about those."""
        return [*self._paid, *self._rows[self._side]]

    def make_room(self) -> int:
        return min(chair.capacity.make_room() for chair in self._chairs)

    def rows(self, player: int) -> int:
        return self._chairs[player].capacity.rows

    def has_state(self, state: int) -> bool:
        return True  # a continued run starts a new episode


class TurnsConnection(_ZooConnection):
    """The AEC interface. `last` pays an agent all that it has earned since it moved."""

    def _reset(self, _: int) -> Outcome:
        self._env.reset(seed=self._seeds.pop() if self._seeds else None)
        return self._begun(self._select())

    def _step(self, code: int) -> Outcome:
        self._env.step(self._chairs[self._mover].action(code // self._places[self._mover] - 1))
        return self._select()

    def _select(self) -> Outcome:
        """Go on to an agent that can move. One that has finished gets a last turn, for its last reward."""
        env, row, cut = self._env, self._next_row(), []
        while True:
            player = self._player(env.agent_selection)
            observation, reward, terminated, truncated, info = env.last()
            if type(reward) is not int or reward:
                self._pay(player, reward)
            if not (terminated or truncated):
                self._mover, row[player] = player, self._chairs[player].see(observation, info)
                return self._side, 0.0, GO_ON
            if row[player] == LEFT:
                raise ProblemError(
                    f"{self._name} keeps {self._agents[player]!r} after step(None). Call _was_dead_step."
                )
            row[player] = LEFT
            if not terminated:
                cut.append((player, observation, info))
            env.step(None)
            if not env.agents:
                return self._end(row, cut)


class ParallelConnection(_ZooConnection):
    def _reset(self, _: int) -> Outcome:
        opening = self._env.reset(seed=self._seeds.pop() if self._seeds else None)
        if not (isinstance(opening, tuple) and len(opening) == 2):
            raise ProblemError(f"{self._name}.reset must return (observations, infos), not {opening!r:.60}.")
        return self._begun(self._arrive(opening[0], {}, {}, {}, opening[1]))

    def _step(self, code: int) -> Outcome:
        chosen = zip(self._agents, self._chairs, decoded(code, self._bases))  # noqa: B905 (a hot path)
        outcome = self._env.step({agent: chair.action(index) for agent, chair, index in chosen if index >= 0})
        if not (isinstance(outcome, tuple) and len(outcome) == 5):
            wanted = "(observations, rewards, terminations, truncations, infos)"
            raise ProblemError(f"{self._name}.step must return {wanted}, not {outcome!r:.60}.")
        return self._arrive(*outcome)

    def _arrive(
        self, observations: Any, rewards: Any, terminations: Any, truncations: Any, infos: Any
    ) -> Outcome:
        row, alive, cut, goes_on = self._next_row(), self._env.agents, [], False
        for agent, player in self._players.items():
            if agent in rewards:
                self._pay(player, rewards[agent])
            row[player] = LEFT
            if terminations.get(agent):
                continue
            if truncations.get(agent):
                if agent in observations:
                    cut.append((player, observations[agent], infos.get(agent)))
                else:
                    row[player] = WAITING
            elif agent in alive:
                if agent not in observations:
                    raise ProblemError(f"{self._name} gave no observation for {agent!r}, which goes on.")
                row[player], goes_on = self._chairs[player].see(observations[agent], infos.get(agent)), True
        return (self._side, 0.0, GO_ON) if goes_on else self._end(row, cut)
