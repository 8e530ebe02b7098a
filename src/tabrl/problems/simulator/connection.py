"""How the loop steps a simulator, compiled or not."""

from collections.abc import Callable
from typing import Any

from tabrl.errors import ProblemError
from tabrl.kernels.learning import environments
from tabrl.kernels.learning.environments import GO_ON, Outcome
from tabrl.kernels.streams import Stream
from tabrl.kernels.users.simulators import BadOutcome
from tabrl.problems.connection import Connection, bad_outcome, is_finite
from tabrl.problems.spaces.labels import Labels


class CompiledConnection(Connection):
    """`address` is that of the function that `compile_step` made."""

    def __init__(self, address: int, states: Labels, actions: Labels, time_limit: int | None) -> None:
        self._actions, self._stream = actions, Stream()
        environment = environments.Compiled(address, self._stream.address, self._stream.words)
        super().__init__(environment, [states], time_limit)

    def explain(self, error: Exception) -> None:
        if isinstance(error, BadOutcome):
            source = _source(self.states[0], self._actions, *error.args[:2])
            raise bad_outcome(self.states[0], source, *error.args[2:]) from None
        error.add_note("This came from compiled code. With compile=False, the error shows the line.")


class InterpretedConnection(Connection):
    """`here` is the state in which a continued run stands."""

    def __init__(
        self,
        step: Callable[..., Any],
        reset: Callable[..., Any],
        states: Labels,
        actions: Labels,
        time_limit: int | None,
        here: int,
    ) -> None:
        stream = Stream()

        def arrive(origin: int, action: int, state: Any, reward: Any, terminated: Any) -> Outcome:
            nonlocal here
            here = states.find(state)
            if here < 0 or not is_finite(reward):
                raise bad_outcome(states, _source(states, actions, origin, action), state, reward)
            return ~here if terminated else here, reward, GO_ON

        def begin(_: int) -> Outcome:
            return arrive(-1, 0, reset(stream.rng), 0.0, False)

        def move(action: int) -> Outcome:
            outcome = step(states[here], actions[action], stream.rng)
            if not isinstance(outcome, tuple) or len(outcome) != 3:
                raise ProblemError(f"step must return (next_state, reward, terminated), not {outcome!r}.")
            return arrive(here, action, *outcome)

        self.functions, self.words = (begin, move), stream.words
        super().__init__(environments.Interpreted(id(begin), id(move), stream.words), [states], time_limit)


def _source(states: Labels, actions: Labels, state: int, action: int) -> str:
    return "reset" if state < 0 else f"step({states[state]!r}, {actions[action]!r})"
