"""A table of payoffs, played again and again."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tabrl import archive, checks
from tabrl.errors import ProblemError
from tabrl.games.forms.form import MAX_PLAYERS, Form, GameConnection, Outcomes
from tabrl.problems.connection import Connection, Request
from tabrl.problems.mdp.assembly import numbers
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.problems.spaces.labels import Labels, Listed, Product, Range

Names = Sequence[Hashable] | Labels


class RepeatedForm(Form):
    """A state is the last joint action or, with a longer memory, a tuple of them with the oldest first."""

    endless = True

    def __init__(self, payoffs: ArrayLike, memory: int, actions: Names | list[Names] | None) -> None:
        self.payoffs, self.memory = _checked(payoffs), checks.count("memory", memory, 0)
        self.counts = self.payoffs.shape[:-1]
        check_size(self.counts, self.memory)
        self.actions = _labels(actions, self.counts)
        joint = Product(self.actions)
        self.states = joint if memory == 1 else Product([joint] * self.memory) if memory else Range(1)
        self._joints = joint.size

    def start(self) -> np.ndarray:
        return np.full(self.states.size, 1 / self.states.size)

    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        joint, rows = np.ravel_multi_index(tuple(actions.T), self.counts), len(states)
        landing = (states.astype(np.int64) * self._joints + joint) % self.states.size
        rewards = self.payoffs.reshape(self._joints, -1)[joint]
        return Outcomes(np.arange(rows), landing, np.ones(rows), rewards, np.zeros(rows, bool))

    def connect(self, request: Request) -> Connection:
        from tabrl.kernels.learning.games import Remembered, Repeated

        stage = Repeated(self.payoffs.ravel(), self.counts, self.states.size)
        return GameConnection(
            stage if self.memory == 1 else Remembered(stage, self._kept, self.memory > 0), self
        )

    @cached_property
    def against_uniform(self) -> list[np.ndarray]:
        """For each player, what each action pays on average while the others choose at random."""
        own = (np.moveaxis(self.payoffs[..., player], player, 0) for player in range(self.players))
        return [payoffs.reshape(len(payoffs), -1).mean(axis=1) for payoffs in own]

    @cached_property
    def _kept(self) -> np.ndarray:
        return (np.arange(self.states.size) * self._joints % self.states.size).astype(np.int32)

    def sources(self) -> dict[str, object]:
        return {"payoffs": self.payoffs, "memory": self.memory}

    def to_saved(self) -> tuple[archive.Header, archive.Arrays]:
        actions = [labels.to_json() for labels in self.actions]
        return {"form": "repeated", "memory": self.memory, "actions": actions}, {"payoffs": self.payoffs}

    @classmethod
    def from_saved(cls, header: archive.Header, arrays: archive.Arrays) -> "RepeatedForm":
        return cls(arrays["payoffs"], header["memory"], [labels_from_json(own) for own in header["actions"]])


def check_size(counts: Sequence[int], memory: int) -> None:
    """Refuse a repeated game that is too large, before anything of its size is made."""
    joints = math.prod(counts)
    if memory > 64 or max(joints**memory * max(counts), joints * len(counts)) > checks.MAX_PAIRS:
        raise ProblemError(
            f"A memory of {memory:,} over {joints:,} joint actions is too large: a table's limit is "
            f"{checks.MAX_PAIRS:,} pairs of a state and an action. Use a shorter memory, or fewer actions."
        )


def _checked(given: ArrayLike) -> np.ndarray:
    payoffs = np.array(numbers("payoffs", given), order="C")
    if payoffs.ndim < 2 or payoffs.shape[-1] != payoffs.ndim - 1 or not payoffs.size:
        raise ProblemError(
            "payoffs needs an axis for each player's actions, and a last one with a payoff for each player, "
            f"such as the shape (3, 4, 2) for two players. It has the shape {payoffs.shape}."
        )
    checks.count("The number of players", payoffs.shape[-1], high=MAX_PLAYERS)
    if not np.isfinite(payoffs).all():
        place = np.argwhere(~np.isfinite(payoffs))[0].tolist()
        raise ProblemError(f"payoffs{place} is {payoffs[tuple(place)]}; a payoff must be a finite number.")
    payoffs.flags.writeable = False
    return payoffs


def _labels(given: Names | list[Names] | None, counts: Sequence[int]) -> list[Labels]:
    if given is None:
        return [Range(count) for count in counts]
    lists: list[Any] = [own for own in given if isinstance(own, list | range | np.ndarray | Labels)]
    found = [
        own if isinstance(own, Labels) else own.tolist() if isinstance(own, np.ndarray) else list(own)
        for own in lists or [given] * len(counts)
    ]
    if [len(own) for own in found] != list(counts) or any(len(set(own)) < len(own) for own in found):
        raise ProblemError(
            "actions must be a list of distinct names, or one such list for each player, "
            f"and the payoffs need {' and '.join(map(str, counts))} of them."
        )
    return [own if isinstance(own, Labels) else Listed(own) for own in found]
