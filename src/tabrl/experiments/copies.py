"""The problem as each run meets it: a copy of its own, with randomness of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from itertools import chain, islice
from typing import cast

from tabrl.digests import digest
from tabrl.errors import ProblemError
from tabrl.experiments.pickling import copier
from tabrl.problems.protocol import Playable
from tabrl.problems.sameness import chance
from tabrl.problems.sameness.fingerprint import Fingerprint, compare, in_words
from tabrl.problems.sameness.rollback import rolled_back
from tabrl.problems.sameness.snapshot import FILE, Snapshot

Build = Callable[[], Playable]
_DRAWING = threading.RLock()  # runs in threads cannot each seed a generator that all of them share


class Copies:
    """`build`, if the user gave a way to make the problem, is used in place of copying `problem`."""

    def __init__(self, problem: Playable, build: Build | None = None) -> None:
        self.interpreted = problem.ran_on == "python step"
        self.original: Playable | Build = build if build and problem.stateful else problem
        self.fingerprint: Fingerprint | None = None  # the problem's, if it is the same for every run
        self.whole = True  # whether pickling must go around an environment's own way
        self._copy: Build | None = None
        self._draws = False  # whether it was seen to draw from a generator that its seed does not reach

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_copy": None}

    def check(self, problem: Playable, opening: Callable[[Playable], Fingerprint], travels: bool) -> None:
        """Find a way of copying whose copy is the same problem, or refuse. `opening` makes a short run."""
        if not self.interpreted:
            self.fingerprint = opening(problem)
            return
        ways = self._ways(travels) if travels or not callable(self.original) else iter(())
        first = list(islice(ways, 1))  # before any step, in case some state cannot be put back
        with rolled_back(Snapshot(problem.sources())):
            fingerprint = opening(problem)
        self._draws, faults = bool(fingerprint.draws), []
        for whole, copy in chain(first, ways):
            try:
                fault = copy if isinstance(copy, str) else self._fault(copy(), fingerprint)
            except Exception as error:  # unpickling may raise anything
                fault = str(error)
            if fault is None:
                self.whole, self._copy = whole, cast(Build, copy)
                return
            faults.append(fault)
        if not faults:
            return
        remedy = (
            "make all of it inside the function"
            if callable(self.original)
            else "give sweep a function that builds it"
        )
        raise ProblemError(
            f"{problem.name} cannot be copied for each run: {'; or else '.join(dict.fromkeys(faults))}. "
            f"Instead, {remedy}."
        )

    def _ways(self, travels: bool) -> Iterator[tuple[bool, Callable[[], Playable | Build] | str]]:
        """Each way of copying, or why it does not work."""
        for whole in (True, False):
            try:
                yield whole, copier(self.original, whole)
            except Exception as error:  # pickling may raise anything
                yield whole, str(error)
        if not travels:  # this shares what functions refer to, so those need not be picklable
            yield False, partial(deepcopy, self.original)

    def _fault(self, copy: Playable | Build, fingerprint: Fingerprint) -> str | None:
        if callable(self.original) or callable(copy):
            return (
                None if digest(copy) == digest(self.original) else "the function holds what a copy would lose"
            )
        found, again = compare(fingerprint, copy), compare(fingerprint, self.original)
        if parts := [name for name in found.differing if not name.startswith(FILE)]:
            return f"a copy differs in {in_words(parts)}"
        # One that never repeats itself, such as by reading the clock, can only be judged by its digest.
        if again.answers == fingerprint.answers != found.answers:
            return "with the same seed and actions, a copy answers otherwise"
        if found.answers == fingerprint.answers != again.answers:
            return "it has state or randomness that no seed reaches, so all copies would repeat each other"
        return None

    @contextmanager
    def open(self, seed: int) -> Iterator[Playable]:
        """The problem for the run with this seed."""
        if callable(self.original):
            problem = self.original()
        elif self.interpreted:
            self._copy = self._copy or copier(self.original, self.whole)
            problem = self._copy()
        else:
            yield self.original
            return
        alone: AbstractContextManager[object] = _DRAWING if self._draws else nullcontext()
        with ExitStack() as stack:
            stack.callback(getattr(problem, "close", lambda: None))
            stack.enter_context(alone)
            snapshot = Snapshot(problem.sources())
            generators = chance.generators_of(snapshot) if self._draws else snapshot.generators
            stack.enter_context(chance.seeded(generators, seed))
            yield problem
