"""How the loop steps a game of the user's functions, compiled or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import types

from tabrl.compiler.api import compile_closure
from tabrl.errors import ProblemError
from tabrl.games.forms.callables import Function
from tabrl.games.forms.codes import bases_of, decoded
from tabrl.games.forms.form import Form, GameConnection
from tabrl.kernels.calls import COMPILED_SIGNATURE
from tabrl.kernels.learning.environments import GO_ON, Compiled, Interpreted, Outcome
from tabrl.kernels.learning.games import Coded, Mailed
from tabrl.kernels.streams import Stream
from tabrl.kernels.users import games
from tabrl.problems.connection import bad_outcome, is_finite
from tabrl.problems.simulator.compilation import counts_of
from tabrl.problems.spaces.labels import Range

REMEDY = "Change that, or pass compile=False to Game to run it uncompiled."


class Functions(NamedTuple):
    step: Function
    reset: Function
    turn: Function | None
    compile: bool


class StepConnection(GameConnection):
    """`here` is the state in which a continued run stands."""

    def __init__(self, form: Form, given: Functions, here: int) -> None:
        self._given, self._here, self._stream = given, here, Stream()
        self.words, mail = self._stream.words, np.zeros(2 * form.players, np.int64)
        self._chosen, self.paid = mail[: form.players], mail[form.players :].view(np.float64)
        rules: Mailed | Coded
        if given.compile:
            spaces = counts_of(form.states), tuple(map(counts_of, form.actions))
            entry = games.on_indices(given.step, given.reset, *spaces, given.turn is not None)
            self._compiled = compile_closure(entry, COMPILED_SIGNATURE, REMEDY)
            function = Compiled(self._compiled.address, self._stream.address, self.words)
            rules = Mailed(function, self._chosen, self.paid)
        else:
            self.functions, self._bases = (self._begin, self._move), bases_of(form.actions)
            reset, step = map(id, self.functions)
            rules = Coded(Interpreted(reset, step, self.words), self._bases, self.paid)
        super().__init__(rules, form)

    def rewards(self, payoff: float) -> Sequence[float]:
        return list(self.paid.tolist())

    def call(self, state: int, actions: np.ndarray | int) -> tuple[int, bool]:
        """The successor, or with the state -1 the start; and whether that took a random number."""
        self._chosen[:], self._here, before = actions, state, self.words.tobytes()
        if not self._given.compile:
            successor = (self._begin(0) if state < 0 else self._step())[0]
        else:
            try:
                successor = self._compiled.call(state, self._chosen.ctypes.data, self._stream.address)[0]
            except Exception as error:
                self.explain(error)
                raise
        return successor, self.words.tobytes() != before

    def seeded(self, rng: np.random.Generator) -> "StepConnection":
        self.words[:4] = rng.integers(2**64, size=4, dtype=np.uint64)
        return self

    def _begin(self, _: int) -> Outcome:
        self.paid[:] = 0
        return self._arrive(-1, self._given.reset(self._stream.rng), False)

    def _move(self, code: int) -> Outcome:
        self._chosen[:] = decoded(code, self._bases)
        return self._step()

    def _step(self) -> Outcome:
        origin, action = self._here, named(self.form, self._chosen, self._given.turn is not None)
        outcome = self._given.step(self.form.states[origin], action, self._stream.rng)
        if not isinstance(outcome, tuple) or len(outcome) != 3:
            raise ProblemError(f"step must return (next_state, rewards, terminated), not {outcome!r}.")
        state, rewards, terminated = outcome
        if not isinstance(rewards, tuple | list | np.ndarray) or np.shape(rewards) != self.paid.shape:
            raise self._miscounted(origin, f"the rewards {rewards!r}")
        for reward in rewards:
            if not is_finite(reward):
                raise bad_outcome(self.form.states, self._source(origin), state, reward)
        self.paid[:] = rewards
        return self._arrive(origin, state, terminated)

    def _arrive(self, origin: int, state: object, terminated: object) -> Outcome:
        self._here = here = self.form.states.find(state)
        if here < 0:
            raise bad_outcome(self.form.states, self._source(origin), state, 0.0)
        return ~here if terminated else here, 0.0, GO_ON

    def explain(self, error: Exception) -> None:
        if isinstance(error, games.BadStep):
            reward = next((reward for reward in self.paid.tolist() if not is_finite(reward)), 0.0)
            raise bad_outcome(self.form.states, self._source(error.args[0]), error.args[1], reward) from None
        if isinstance(error, games.BadRewards):
            raise self._miscounted(error.args[0], f"{error.args[1]} rewards") from None
        if isinstance(error, games.BadTurn):
            raise no_turn(self.form) from None
        if self._given.compile:
            error.add_note("This came from compiled code. With compile=False, the error shows the line.")

    def _miscounted(self, state: int, what: str) -> ProblemError:
        wanted = f"a tuple with one reward for each of the {self.form.players} players"
        return ProblemError(f"{self._source(state)} gave {what}, but it needs to give {wanted}.")

    def _source(self, state: int) -> str:
        if state < 0:
            return "reset"
        action = named(self.form, self._chosen, self._given.turn is not None)
        return f"step({self.form.states[state]!r}, {action!r})"


def no_turn(form: Form) -> ProblemError:
    return ProblemError(
        f"The game went on in a state where turn gives none of the players {Range(form.players)}."
    )


def named(form: Form, chosen: np.ndarray, turns: bool) -> object:
    """What `step` takes for these action indices."""
    labels = tuple(own[index] for own, index in zip(form.actions, chosen.tolist(), strict=True) if index >= 0)
    if not labels:
        raise no_turn(form)
    return labels[0] if turns else labels


def tabulate(
    form: Form, turn: Function | None, legal: Function | None, compile: bool
) -> tuple[np.ndarray | None, list[np.ndarray]]:
    """Whose turn it is, and each player's legal actions. `legal` takes the player third."""
    states, movers = form.states, None
    if turn and compile:
        movers = np.empty(states.size, np.int32)
        fill = games.turn_filler(turn, counts_of(states), form.players)
        compile_closure(fill, types.void(types.int32[::1]), REMEDY).call(movers)
    elif turn:
        movers = np.array(list(map(Range(form.players).find, map(turn, states))), np.int32)
    tables = []
    for player, actions in enumerate(form.actions):
        table = np.ones((states.size, actions.size), bool)
        if movers is not None:
            table[movers != player] = False
        if legal and compile:
            fill = games.legal_filler(legal, counts_of(states), counts_of(actions))
            compile_closure(fill, types.void(types.boolean[:, ::1], types.int64), REMEDY).call(table, player)
        elif legal:
            for state in np.flatnonzero(table[:, 0]).tolist():
                table[state] = [legal(states[state], action, player) for action in actions]
        tables.append(table)
    return movers, tables
