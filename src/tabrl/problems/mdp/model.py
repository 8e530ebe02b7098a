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
    """A finite Markov decision process. Build one with a `from_` method; its arrays are read-only.

    Attributes
    ----------
    states, actions : Labels
        Your own labels, in the order of the arrays.
    start : ndarray of shape (S,)
        The probability that an episode starts in each state.
    terminal : ndarray of shape (S,)
        The states in which an episode is over.
    legal : ndarray of shape (S, A)
        The actions that each state accepts. Only these are stored; this table is made on demand.
    reward : ndarray of shape (S, A)
        The expected rewards, with 0 where an action is illegal. It too is made on demand.
    name : str
    gamma : float or None
        The problem's own discount.
    time_limit : int or None
        The steps after which an episode is cut off.

    Examples
    --------
    >>> forest = tabrl.make("forest")
    >>> forest
    <forest: 3 states, 2 actions, 9 outcomes>
    >>> forest.reward[2].tolist()
    [4.0, 2.0]
    """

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
            moves = self.dense_indptr, self.successor, self.probability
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
        """A model of S states and A actions from arrays. Sparse input is never made dense.

        Parameters
        ----------
        P : array or SciPy sparse array
            The probabilities of the next state: (S, A, S), or sparse (S*A, S) with the row `s*A + a`.
        R : array or SciPy sparse array
            The rewards: (S, A), or shaped like `P`. Where an (S, A) array is masked, the action is illegal.
        start : array of shape (S,), optional
            The probability of starting in each state; by default equal over those that are not terminal.
        terminal : boolean array of shape (S,), optional
            The states that end an episode. Nothing is paid in them.
        legal : boolean array of shape (S, A), optional
            The actions that each state accepts; by default all.
        layout : {"tabrl", "pymdptoolbox", "quantecon"}
            "pymdptoolbox" takes an (S, S) matrix for each action, and also rewards of shape (S,).
            "quantecon" reads a reward of -inf as illegal.
        pairs : (array, array), optional
            The state and the action of each of L legal pairs. `P` is then (L, S), and `R` is (L,).
        **about
            `name`, `gamma` and `time_limit`.

        Examples
        --------
        >>> P = [[[0.5, 0.5], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]]]
        >>> tabrl.MDP.from_arrays(P, [[5, 10], [-1, -3]], name="two rooms")
        <two rooms: 2 states, 2 actions, 5 outcomes>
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
        """A model found by search, from functions. States and actions are any hashable values.

        Parameters
        ----------
        start : state, or dict of states and their probabilities
            Where episodes, and the search, begin.
        actions : function
            `actions(state)` lists the legal actions.
        events : function
            `events(state, action)` yields `(probability, next_state, reward, terminated)` for each outcome.
        states : iterable, optional
            States to include, in this order, whether or not they can be reached.
        max_states : int
            The search stops with an error past this many.
        compile : bool
            Compile the functions, as a `Simulator`'s are, if states and actions are integers or tuples of
            them. It gives the same model, sooner from about a million events on.
        **about
            `name`, `gamma` and `time_limit`.

        Examples
        --------
        >>> def toss(heads, action):
        ...     return [(0.5, heads + 1, -1, heads == 1), (0.5, 0, -1, False)]
        >>> two_in_a_row = tabrl.MDP.from_events(0, lambda heads: ["toss"], toss)
        >>> round(tabrl.solve(two_in_a_row, gamma=1).value(0))
        -6
        """
        from tabrl.problems.mdp.events import from_events

        return MDP.of(from_events(start, actions, events, states, max_states, about, compile))

    @staticmethod
    def from_gymnasium(env: str | gymnasium.Env, *, trust: bool = False) -> MDP:
        """An environment's table `P`, where that is known to match its `step` or `trust` says so.

        Parameters
        ----------
        env : str or gymnasium.Env
            An environment or its id.
        trust : bool
            Use the table even if a wrapper or subclass may make `step` differ from it.

        Examples
        --------
        >>> tabrl.MDP.from_gymnasium("FrozenLake-v1").time_limit
        100
        """
        from tabrl.problems.gym.tables import from_gymnasium

        return MDP.of(from_gymnasium(env, trust))

    def to_gymnasium(self) -> gymnasium.Env:
        """The model as an environment whose observations and actions are indices.

        Examples
        --------
        >>> state, info = tabrl.make("forest").to_gymnasium().reset(seed=0)
        >>> state, info["action_mask"].tolist()
        (0, [1, 1])
        """
        from tabrl.problems.mdp.environment import ModelEnv

        return ModelEnv(self)

    def save(self, path: PathLike) -> None:
        """Write the model atomically; `tabrl.load` reads it.

        Parameters
        ----------
        path : str or Path
            The file, usually with the ending .npz.
        """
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
