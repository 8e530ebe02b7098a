"""The search for a model's states, in Python."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tabrl.errors import ProblemError
from tabrl.problems.mdp.assembly import BELOW_ZERO, Event, check_size

MAX_ACTIONS = 1_000_000  # of one state
MAX_EVENTS = 10_000_000  # of one action
Actions = Callable[[Any], Iterable[Hashable]]
Events = Callable[[Any, Any], Iterable[Event]]


class Rows(NamedTuple):
    """Pairs and their outcomes, as `assemble` takes them."""

    pairs: tuple[np.ndarray, np.ndarray]
    indptr: np.ndarray
    landing: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    ends: np.ndarray


class Search(Protocol):
    """Numbers states and actions in the order of finding, and merges outcomes that differ only in chance."""

    def explore(self, roots: list[int]) -> None:
        """Ask about these states, unless that was done, and about all that they go on to."""

    def arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each state, whether some outcome ends there, and whether some outcome goes on from there."""

    def labels(self) -> tuple[list[Hashable], list[Hashable]]:
        """The states and the actions."""

    def rows(self, place: np.ndarray, column: np.ndarray) -> Rows:
        """What was found, with the states numbered as in `place` and the actions as in `column`."""


def too_many_states(limit: int, state: object) -> ProblemError:
    return ProblemError(
        f"The search passed max_states={limit:,} at state {state!r}. Bound the states, or raise max_states."
    )


def is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def listed(given: Iterable[Any], function: str, *arguments: object) -> Iterator[Any]:
    try:
        return iter(given)
    except TypeError:
        call = f"{function}({', '.join(map(repr, arguments))})"
        raise ProblemError(f"{call} must list its {function}, but it returned {given!r}.") from None


class PythonSearch:
    def __init__(
        self,
        known: Sequence[Hashable],
        actions: Actions,
        events: Events,
        max_states: int,
        merges: bool = True,
    ) -> None:
        self._merges = merges
        self._actions_of, self._events_of, self._max_states = actions, events, max_states
        self._states = list(known)
        self._numbers = {state: index for index, state in enumerate(known)}
        self._actions: dict[Hashable, int] = {}
        self._entered: set[int] = set()
        self._pair_state, self._pair_action, self._indptr = array("i"), array("i"), array("q", [0])
        self._landing, self._ends = array("i"), array("b")
        self._probability, self._reward = array("d"), array("d")

    def explore(self, roots: list[int]) -> None:
        queue = [index for index in roots if index not in self._entered]
        self._entered.update(queue)
        for index in queue:  # which grows meanwhile
            state = self._states[index]
            for count, action in enumerate(listed(self._actions_of(state), "actions", state)):
                if count == MAX_ACTIONS or not is_hashable(action):
                    raise ProblemError(
                        f"State {state!r} needs at most {MAX_ACTIONS:,} hashable actions, not {action!r}."
                    )
                self._pair_state.append(index)
                self._pair_action.append(self._actions.setdefault(action, len(self._actions)))
                self._record(state, action, queue)
            check_size(len(self._pair_state), len(self._landing))

    def _record(self, state: Hashable, action: Hashable, queue: list[int]) -> None:
        chances, rewards, landing, merges = self._probability, self._reward, self._landing, self._merges
        places: dict[tuple[int, float, bool], int] = {}
        for count, event in enumerate(listed(self._events_of(state, action), "events", state, action)):
            if count == MAX_EVENTS:
                raise ProblemError(f"State {state!r}, action {action!r} has more than {MAX_EVENTS:,} events.")
            try:
                probability, target, reward, ends = event
                chances.append(probability)
                if BELOW_ZERO <= chances[-1] <= 0:
                    chances.pop()
                    continue
                rewards.append(reward)
                ends, index = bool(ends), self._numbers.get(target)
            except (TypeError, ValueError, OverflowError) as error:
                raise ProblemError(
                    f"State {state!r}, action {action!r} gave the event {event!r}. An event is "
                    f"(probability, hashable next state, reward, terminated): {error}."
                ) from error
            index = self._number(target) if index is None else index
            end = len(landing)
            # A bad probability is kept apart, to be refused.
            if (
                merges
                and chances[-1] > 0
                and (place := places.setdefault((index, rewards[-1], ends), end)) < end
            ):
                chances[place] += chances.pop()
                rewards.pop()
                continue
            landing.append(index)
            self._ends.append(ends)
            if not ends and index not in self._entered:
                self._entered.add(index)
                queue.append(index)
        self._indptr.append(len(landing))

    def _number(self, state: Hashable) -> int:
        if len(self._states) == self._max_states:
            raise too_many_states(self._max_states, state)
        self._numbers[state] = len(self._states)
        self._states.append(state)
        return self._numbers[state]

    def arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        arrives = np.zeros((2, len(self._states)), bool)
        arrives[np.array(self._ends), np.array(self._landing)] = True
        return arrives[1], arrives[0]

    def labels(self) -> tuple[list[Hashable], list[Hashable]]:
        return self._states, list(self._actions)

    def rows(self, place: np.ndarray, column: np.ndarray) -> Rows:
        pairs = place[np.asarray(self._pair_state)], column[np.asarray(self._pair_action)]
        numbers = np.asarray(self._probability), np.asarray(self._reward)
        landing, ends = place[np.asarray(self._landing)], np.asarray(self._ends, bool)
        return Rows(pairs, np.asarray(self._indptr), landing, *numbers, ends)
