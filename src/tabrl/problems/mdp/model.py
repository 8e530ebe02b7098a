"""A known model, and the ways to build one."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tabrl import archive
from tabrl.errors import ProblemError
from tabrl.files import PathLike
from tabrl.problems.connection import Connection, Request
from tabrl.problems.mdp.arrays import Layout, from_arrays
from tabrl.problems.mdp.assembly import Event, assemble
from tabrl.problems.mdp.storage import ModelArrays
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.problems.spaces.labels import Labels

if TYPE_CHECKING:
    import gymnasium


@dataclass(frozen=True, eq=False, repr=False)
class MDP(ModelArrays):
    """A finite Markov decision process. Build one with a `from_` method; its arrays are read-only."""

    stateful = False

    @property
    def ran_on(self) -> Literal["table"]:
        return "table"

    @property
    def model(self) -> MDP:
        return self

    @property
    def checksum(self) -> str:
        """Of the numbers that a run depends on. Saved runs hold it, so it must not change."""
        if "checksum" not in self.derived:
            moves = self.first, self.successor, self.probability
            arrays = *moves, self.reward, self.allowed, self.start, self.outcome_reward
            sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays if array is not None]
            self.derived["checksum"] = hashlib.sha256(repr((sums, self.time_limit)).encode()).hexdigest()[:16]
        return str(self.derived["checksum"])

    def sources(self) -> dict[str, object]:
        return {"the model": self.checksum}

    def connect(self, request: Request) -> Connection:
        from tabrl.problems.mdp.sampling import table_of

        return Connection(table_of(self, request.exploring_starts), [self.states], self.time_limit)

    @staticmethod
    def of(arrays: ModelArrays) -> MDP:
        """The model that `assemble` has checked."""
        return MDP(**{own.name: getattr(arrays, own.name) for own in fields(arrays) if own.init})

    @staticmethod
    def from_arrays(
        P: object,
        R: object,
        *,
        start: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        legal: ArrayLike | None = None,
        layout: Layout = "tabrl",
        pairs: tuple[ArrayLike, ArrayLike] | None = None,
        **about: Any,
    ) -> MDP:
        """A model from arrays. Sparse input is never made dense.

        `P` is dense (S, A, S) or SciPy sparse (S*A, S) with row `s*A + a`; `R` is (S, A) or (S, A, S).
        `start` holds (S,) probabilities (default: any state that is not terminal), and `terminal` (S,) and
        `legal` (S, A) booleans. `layout="pymdptoolbox"` takes one (S, S) matrix per action.
        `layout="quantecon"` reads a reward of -inf as illegal, and with `pairs=(s_indices, a_indices)`
        takes one row of `P` and one entry of `R` per pair. `about` sets `name`, `gamma` and `time_limit`.
        """
        return MDP.of(from_arrays(P, R, start, terminal, legal, layout, pairs, about))

    @staticmethod
    def from_events(
        start: Any,
        actions: Callable[[Any], Iterable[Hashable]],
        events: Callable[[Any, Any], Iterable[Event]],
        *,
        states: Iterable[Hashable] | Labels = (),
        max_states: int = 2_000_000,
        compile: bool = False,
        **about: Any,
    ) -> MDP:
        """A model found by search from `start`, a state or a dict of states and their probabilities.

        `actions(state)` lists the legal actions, and `events(state, action)` yields
        `(probability, next_state, reward, terminated)`. States and actions are any hashable values.
        `states` lists states to include, in this order, whether or not they can be reached. The search
        stops with an error past `max_states`. `about` sets `name`, `gamma` and `time_limit`.
        `compile=True` compiles the functions, as a `Simulator`'s are, if states and actions are integers or
        tuples of them. It gives the same model, sooner from about a million events on.
        """
        from tabrl.problems.mdp.events import from_events

        return MDP.of(from_events(start, actions, events, states, max_states, about, compile))

    @staticmethod
    def from_gymnasium(env: str | gymnasium.Env, *, trust: bool = False) -> MDP:
        """An environment's table `P`, where that is known to match its `step` or `trust` says so."""
        from tabrl.problems.gym.tables import from_gymnasium

        return MDP.of(from_gymnasium(env, trust))

    def to_gymnasium(self) -> gymnasium.Env:
        """The model as an environment whose observations and actions are indices."""
        from tabrl.problems.mdp.environment import ModelEnv

        return ModelEnv(self)

    def save(self, path: PathLike) -> None:
        """Write the model atomically; `tabrl.load` reads it."""
        header = {key: getattr(self, key) for key in ("name", "gamma", "time_limit", "grid")}
        header |= {"states": self.states.to_json(), "actions": self.actions.to_json()}
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        if arrays.pop("pair_allowed", None) is not None:
            arrays["mask"] = self.allowed
        archive.write(path, "model", header, arrays)

    @staticmethod
    def from_saved(header: archive.Header, arrays: archive.Arrays) -> MDP:
        """The inverse of `save`. Format 1 had a row for every state and action, legal or not."""
        states, actions = labels_from_json(header["states"]), labels_from_json(header["actions"])
        if header["version"] == 1:
            pairs, indptr, paid = None, arrays["first"], arrays["reward"]
        else:
            counts: np.ndarray = np.diff(arrays["state_indptr"].astype(np.int64))
            if len(counts) != states.size or counts.min() < 0 or counts.sum() != len(arrays["pair_action"]):
                raise ProblemError("its labels do not match its arrays")
            pairs = np.arange(states.size, dtype=np.int32).repeat(counts), arrays["pair_action"]
            indptr, paid = arrays["indptr"], arrays["pair_reward"]
        checked = assemble(
            states,
            actions,
            pairs=pairs,
            indptr=indptr,
            landing=arrays.get("landing", arrays["successor"]),
            probability=arrays["probability"],
            reward=arrays.get("outcome_reward"),
            pair_reward=None if "outcome_reward" in arrays else paid,
            ends=arrays["successor"] == states.size,
            legal=arrays.get("legal"),
            terminal=arrays["terminal"],
            start=arrays["start"],
            mask=arrays.get("mask"),
            **{key: header[key] for key in ("name", "gamma", "time_limit")},
            grid=Grid.from_json(header["grid"]),
        )
        return MDP.of(checked)
