"""What a run notes about its problem, and the check of another problem against that.

A digest sees all the code and data that Python can reach, but nothing outside. A replay sees whatever
reaches the first steps, but no rare event. Either can only show a difference, so both must agree.
"""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tabrl.digests import digest
from tabrl.errors import FileError
from tabrl.problems.connection import Call, Connection, Request
from tabrl.problems.protocol import Playable
from tabrl.problems.sameness import chance
from tabrl.problems.sameness.rollback import rolled_back
from tabrl.problems.sameness.snapshot import FILE, Snapshot

OPENING = 1000  # calls of reset and step
_PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class Fingerprint:
    """Plain data. A problem that is not stepped from Python has no opening, only `before`."""

    before: dict[str, str] = field(default_factory=dict)  # the digest of each part, before the first step
    after: dict[str, str] = field(default_factory=dict)  # and after the opening
    varying: list[str] = field(default_factory=list)  # parts that the run changed, or that were hidden
    seed: int = 0
    state: int = -1  # where the run stood
    calls: list[list[int]] = field(default_factory=list)  # the function, its argument, and any random words
    answers: str = ""  # a digest of what the calls returned
    draws: dict[str, chance.State] = field(default_factory=dict)  # other generators used, as they began
    end: str = ""  # one digest of all parts, as the run left them
    python: str = _PYTHON

    def to_array(self) -> np.ndarray:
        return np.frombuffer(json.dumps(vars(self)).encode(), np.uint8)

    @classmethod
    def from_array(cls, saved: np.ndarray) -> "Fingerprint":
        try:
            return cls(**json.loads(saved.tobytes()))
        except (ValueError, TypeError) as error:
            raise FileError("The run cannot be continued: its saved fingerprint is damaged.") from error


class _Answers:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def note(self, outcome: tuple[int, float, int], connection: Connection) -> None:
        """The last digits of a reward may differ from one machine to another."""
        rewards = [f"{float(reward) + 0.0:.9e}" for reward in connection.rewards(outcome[1])]
        self._hash.update(repr((int(outcome[0]), rewards, int(outcome[2]))).encode())

    def __str__(self) -> str:
        return self._hash.hexdigest()[:32]


class Witness:
    """Watches the opening of a run, so that no step is taken for its sake. Make it before the first."""

    def __init__(
        self, problem: Playable, connection: Connection, request: Request, earlier: Fingerprint | None = None
    ) -> None:
        self._problem, self._connection, self._earlier = problem, connection, earlier
        self._seed, self._state = request.seed, request.state
        before = Snapshot(problem.sources())
        self._before, self._hidden = before.parts, set(before.doubts)
        self._after: dict[str, str] | None = None
        self._calls: list[list[int]] = []
        self._answers = _Answers()
        self._draws: dict[str, chance.State] = {}
        self._taps: list[Call] = []
        if connection.functions and not earlier:
            self._generators = chance.generators_of(before)
            self._draws = {place: chance.state_of(one) for place, one in self._generators.items()}
            self._taps = [self._tap(number) for number in range(len(connection.functions))]
            connection.redirect(connection.functions, self._taps)

    def _tap(self, number: int) -> Call:
        function, connection = self._connection.functions[number], self._connection

        def tap(argument: int) -> tuple[int, float, int]:
            if self._after is not None:  # the loop lets go of the taps when its chunk ends
                return function(argument)
            words = connection.words.tolist()
            outcome = function(argument)
            self._answers.note(outcome, connection)
            self._calls.append([number, argument, *words])
            if len(self._calls) == OPENING:
                self._close_opening()
            return outcome

        return tap

    def _close_opening(self) -> dict[str, str]:
        self._after = Snapshot(self._problem.sources()).parts
        if self._draws:
            now = {place: chance.state_of(one) for place, one in self._generators.items()}
            self._draws = {place: state for place, state in self._draws.items() if state != now[place]}
        if self._taps:
            self._connection.redirect(self._taps, self._connection.functions)
        return self._after

    def fingerprint(self) -> Fingerprint:
        """Call it once the run is over."""
        if not self._connection.functions:
            return self._earlier or Fingerprint(self._before, self._before, sorted(self._hidden))
        end = self._close_opening() if self._after is None else Snapshot(self._problem.sources()).parts
        assert self._after is not None
        varying = self._hidden | _changed(self._before, self._after) | _changed(self._after, end)
        if self._earlier:
            return replace(
                self._earlier, varying=sorted(varying.union(self._earlier.varying)), end=digest(end)
            )
        opening = self._seed, self._state, self._calls, str(self._answers), self._draws
        return Fingerprint(self._before, self._after, sorted(varying), *opening, digest(end))


@dataclass(frozen=True)
class Comparison:
    """A problem beside the one that left a fingerprint."""

    differing: list[str]  # the parts that differ both before the opening and after it
    varying: set[str]  # those that stepping changes, or that are hidden, in either problem
    answers: str  # the digest of the replay


def difference_from(fingerprint: Fingerprint, problem: Playable) -> str | None:
    """Why `problem` may be another one; None if it differs at most in where it stands."""
    found = compare(fingerprint, problem)
    if fixed := [name for name in found.differing if name not in found.varying]:
        upgraded = f" (the run was on Python {fingerprint.python}, whose compiled code differs)"
        return f"{in_words(fixed)} changed" + upgraded * (fingerprint.python != _PYTHON)
    if found.answers == fingerprint.answers:
        return None
    if found.answers != compare(fingerprint, problem).answers:
        return "no seed makes it repeat itself. Draw all of its randomness from `self.np_random`"
    if _has_only_moved_on(fingerprint, problem):
        return None
    return "to the run's first actions, with its seed, it now answers otherwise"


def _has_only_moved_on(fingerprint: Fingerprint, problem: Playable) -> bool:
    """Whether it stands exactly where the run left it, and its past steps show in what it answers."""
    now = Snapshot(problem.sources())
    with rolled_back(now):
        untouched = digest(now.parts) == fingerprint.end
        return untouched and _replay(fingerprint, problem, now) != _replay(fingerprint, problem, now)


def in_words(parts: list[str]) -> str:
    shown = [
        name if name.startswith(FILE) else re.sub(r"(.*)\.global (.*)", r"\2 in \1", name) for name in parts
    ]
    return ", ".join(shown[:3]) + (f" and {len(parts) - 3} more" if len(parts) > 3 else "")


def compare(fingerprint: Fingerprint, problem: Playable) -> Comparison:
    """Replay the opening on `problem`, which is left as it was."""
    before = after = Snapshot(problem.sources())
    answers = fingerprint.answers
    if fingerprint.calls:
        with rolled_back(before):
            answers = _replay(fingerprint, problem, before)
            after = Snapshot(problem.sources())
    pairs = (fingerprint.before, before.parts), (fingerprint.after, after.parts)
    parts = dict.fromkeys(name for pair in pairs for side in pair for name in side)
    differing = [name for name in parts if not any(name in a and a[name] == b.get(name) for a, b in pairs)]
    varying = {*fingerprint.varying, *before.doubts, *_changed(before.parts, after.parts)}
    return Comparison(differing, varying, answers)


def _replay(fingerprint: Fingerprint, problem: Playable, snapshot: Snapshot) -> str:
    connection = problem.connect(Request(fingerprint.seed, fingerprint.state, lambda *_: None, False, {}))
    if not connection.functions:  # it is compiled now, and so holds nothing that a digest misses
        return fingerprint.answers
    answers, generators = _Answers(), chance.generators_of(snapshot)
    try:
        for place in fingerprint.draws.keys() & generators.keys():
            chance.set_state(generators[place], fingerprint.draws[place])
        for number, argument, *words in fingerprint.calls:
            connection.make_room()
            connection.words[:] = words
            answers.note(connection.functions[number](argument), connection)
    except Exception as error:  # another problem need not accept these actions
        return type(error).__name__
    return str(answers)


def _changed(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    return {name for name, _ in one.items() ^ other.items()}
