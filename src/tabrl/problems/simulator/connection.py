"""How the loop steps a simulator, compiled or not."""

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from tabrl.errors import FileError, ProblemError
from tabrl.kernels.learning import environments
from tabrl.kernels.learning.environments import GO_ON, Outcome
from tabrl.kernels.streams import Stream
from tabrl.kernels.users.simulators import BadOutcome
from tabrl.problems.connection import Connection, Request, bad_outcome, reward_of
from tabrl.problems.spaces.discovered import Discovered, binned_in
from tabrl.problems.spaces.indexing import Capacity, indexer, outside
from tabrl.problems.spaces.keys import Plain
from tabrl.problems.spaces.labels import Labels


class Functions(NamedTuple):
    """A simulator as Python. `legal` is None where its answers were tabulated beforehand."""

    step: Callable[..., Any]
    reset: Callable[..., Any]
    legal: Callable[..., Any] | None
    declared: Labels | None  # its own states, if it lists them


class CompiledConnection(Connection):
    """`address` is that of the function that `compile_step` made."""

    def __init__(self, address: int, states: Labels, actions: Labels, time_limit: int | None) -> None:
        self._actions, self._stream = actions, Stream()
        environment = environments.Compiled(address, self._stream.address, self._stream.words)
        super().__init__(environment, [states], time_limit)

    def explain(self, error: Exception) -> None:
        if isinstance(error, BadOutcome):
            (origin, action, state, reward), states = error.args, self.states[0]
            source = "reset" if origin < 0 else f"step({states[origin]!r}, {self._actions[action]!r})"
            if origin >= 0 and binned_in(states) is not None:
                source = f"In the bins around {states[origin]!r}, step"
            raise bad_outcome(states, source, state, reward) from None
        error.add_note("This came from compiled code. With compile=False, the error shows the line.")


class InterpretedConnection(Connection):
    """The user's functions get the same states and random numbers as they would if compiled."""

    def __init__(
        self, functions: Functions, states: Labels, actions: Labels, time_limit: int | None, request: Request
    ) -> None:
        step, reset, legal, declared = functions
        stream, consult, listed = Stream(), request.consult, states is declared
        states, index_of = indexer(states, "The simulator")
        bins = binned_in(states) if declared is None else None
        exact = isinstance(states, Discovered) and isinstance(states.by, Plain)
        masks: dict[int, list[bool]] = {}
        self._floats = floats = None if bins is None else saved_state(request, len(bins.parts))
        here: Any = None
        if floats is not None:
            here = floats.item() if np.isscalar(reset(stream.rng)) else tuple(floats.tolist())
        elif (listed or exact) and 0 <= request.state < states.size:
            here = states[request.state]

        def arrive(action: int | None, state: Any, reward: Any, terminated: Any) -> Outcome:
            nonlocal here
            place = 0 if declared is None else declared.find(state)
            if place < 0 or type(reward) is not float or not isfinite(reward):
                source = "reset" if action is None else f"step({here!r}, {actions[action]!r})"
                reward = reward_of(source, reward)
                if declared is not None and place < 0:
                    raise outside(source, state, declared)
            here = state if declared is None else declared[place]
            index = place if listed else index_of(here)
            if floats is not None:
                floats[:] = state
                here = tuple(floats.tolist()) if isinstance(state, tuple) else floats.item()
            if terminated:
                return ~index, reward, GO_ON
            if legal is not None and not (exact and index in masks):
                mask = [bool(legal(here, one)) for one in actions]
                if masks.get(index) != mask:
                    masks[index] = mask
                    request.restrict(0, index, np.array(mask))
            if consult is not None:
                consult(index, here)
            return index, reward, GO_ON

        def begin(_: int) -> Outcome:
            return arrive(None, reset(stream.rng), 0.0, False)

        def move(action: int) -> Outcome:
            outcome = step(here, actions[action], stream.rng)
            if not isinstance(outcome, tuple) or len(outcome) != 3:
                raise ProblemError(f"step must return (next_state, reward, terminated), not {outcome!r}.")
            return arrive(action, *outcome)

        self.functions, self.words = (begin, move), stream.words
        environment = environments.Interpreted(id(begin), id(move), stream.words)
        super().__init__(environment, [states], time_limit, Capacity(states, actions.size))

    def snapshot(self) -> dict[str, np.ndarray]:
        return {} if self._floats is None else {"here": self._floats}


def saved_state(request: Request, dimensions: int) -> np.ndarray:
    """The floats behind the bin in which a continued run stands; zeros if it stands in none."""
    here = request.saved.get("here", np.zeros(dimensions))
    if here.shape != (dimensions,) or here.dtype != np.float64:
        raise FileError("The run cannot be continued: its saved 'here' is damaged.")
    return here.copy()
