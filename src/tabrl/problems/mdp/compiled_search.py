"""The search for a model's states, compiled. Python only makes room, between spells of the kernel."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

import numpy as np

from tabrl.compiler.api import compile_closure
from tabrl.errors import ProblemError
from tabrl.kernels.hashing import tuple_index, with_room
from tabrl.kernels.users import search
from tabrl.kernels.users.listing import LISTING, listing
from tabrl.problems.mdp.assembly import BELOW_ZERO, check_size
from tabrl.problems.mdp.search import MAX_ACTIONS, MAX_EVENTS, Actions, Events, Rows, listed, too_many_states

REMEDY = "Change that, or leave compile=True out of from_events."
_BATCH = 1 << 21  # outcomes
_WORK = 1 << 24  # words listed between chances to hear Ctrl-C
_KINDS = (np.int32, np.int32, np.int32, np.uint32, np.float64, np.float64, np.bool_)


class _Form:
    """How labels like `example` are made of integers."""

    def __init__(self, example: object) -> None:
        self.blank = _blank(example)
        self.width = len(self.integers(example))

    def integers(self, label: object) -> list[int]:
        def parts(part: object, blank: object) -> Iterator[int]:
            if isinstance(blank, tuple) and isinstance(part, tuple) and len(part) == len(blank) > 0:
                for pair in zip(part, blank, strict=True):
                    yield from parts(*pair)
            elif (
                isinstance(blank, int)
                and isinstance(part, int | np.integer | np.bool_)
                and _fits(int(part), blank)
            ):
                yield int(part)
            else:
                raise ProblemError(
                    "Compiled, states and actions must be integers, or tuples of them that all have one "
                    f"shape, unlike {label!r}. {REMEDY}"
                )

        return list(parts(label, self.blank))

    def labels(self, rows: np.ndarray) -> list[Hashable]:
        columns = iter(rows.T)

        def build(blank: object) -> list[Hashable]:
            if not isinstance(blank, tuple):
                return list(next(columns).astype(type(blank)).tolist())
            tuples = zip(*map(build, blank), strict=True)
            return list(map(blank._make, tuples) if hasattr(blank, "_make") else tuples)

        return build(self.blank)


def _blank(label: object) -> object:
    """The label with zeros in it, so that models from any start share their code."""
    if not isinstance(label, tuple):
        return False if isinstance(label, bool | np.bool_) else 0
    return label._make(map(_blank, label)) if hasattr(label, "_make") else tuple(map(_blank, label))


def _fits(part: int, blank: int) -> bool:
    return part in (0, 1) if blank is False else -(2**63) <= part < 2**63


class CompiledSearch:
    def __init__(
        self, known: Sequence[Hashable], actions: Actions, events: Events, max_states: int, origins: list[int]
    ) -> None:
        self._known, self._max_states = list(known), max_states
        self._state = _Form(known[origins[0]])
        offered = (one for index in origins for one in listed(actions(known[index]), "actions", known[index]))
        self._action = _Form(next(offered, 0))
        keys = np.array([self._state.integers(state) for state in known])
        examples, widths = (self._state.blank, self._action.blank), (self._state.width, self._action.width)
        closure = listing(actions, events, examples, widths, (MAX_ACTIONS, MAX_EVENTS), BELOW_ZERO)
        items: dict[object, object] = {actions: examples[1], events: (0.0, examples[0], 0.0, False)}
        self._function = compile_closure(closure, LISTING, REMEDY, listings=items).address

        size = len(keys)
        self._frontier = search.Frontier(
            tuple_index(keys, size), np.zeros(size, np.uint8), np.zeros(size, np.int32)
        )
        self._actions = tuple_index(np.zeros((0, self._action.width)), 0)
        self._cursors = np.zeros(1, search.CURSOR)
        self._words = np.empty(0, np.int64)
        self._batch, self._repeats = _batch(0, 0), np.empty(0, np.int32)
        self._batches: list[search.Batch] = []

    def explore(self, roots: list[int]) -> None:
        cursor, (_, marks, queue) = self._cursors[0], self._frontier
        fresh = np.array(roots, int)[marks[roots] & search.QUEUED == 0]
        marks[fresh] |= search.QUEUED
        queue[cursor["tail"] : cursor["tail"] + len(fresh)] = fresh
        cursor["tail"] += len(fresh)
        blanks = (0,) * self._state.width, (0,) * self._action.width
        while cursor["head"] < cursor["tail"]:
            self._make_room(int(cursor["needed"]))
            scratch = self._words, self._words.view(float), self._repeats, blanks
            try:
                search.explore(
                    self._function, self._frontier, self._actions, self._batch, self._cursors, *scratch, _WORK
                )
            except Exception as error:
                error.add_note(
                    f"The search had reached state {self._label(self._frontier.queue[cursor['head']])!r}."
                )
                raise
            if self._frontier.states.size[0] > self._max_states:
                raise too_many_states(self._max_states, self._label(self._max_states))
        self._close_batch(0)

    def _label(self, index: int) -> Hashable:
        return self._state.labels(self._frontier.states.keys[index : index + 1])[0]

    def _make_room(self, words: int) -> None:
        """For a state that lists this many words, and so at most half as many of anything."""
        most, cursor, (states, marks, queue) = words // 2, self._cursors[0], self._frontier
        check_size(0, words // (self._state.width + self._action.width + 4))
        if words > len(self._words):
            self._words, self._repeats = np.empty(2 * words, np.int64), np.full(2 * words, -1, np.int32)
        if max(cursor["pairs"], cursor["outcomes"]) + most > len(self._batch.state):
            self._close_batch(max(_BATCH, 2 * most))
        if (wanted := states.size[0] + most) > len(states.keys):
            added = (0, 2 * wanted - len(marks))
            self._frontier = search.Frontier(
                with_room(states, 2 * wanted), np.pad(marks, added), np.pad(queue, added)
            )
        if (wanted := self._actions.size[0] + most) > len(self._actions.keys):
            self._actions = with_room(self._actions, 2 * wanted)

    def _close_batch(self, following: int) -> None:
        cursor, batch = self._cursors[0], self._batch
        by_pair, by_outcome = (
            (part[: cursor["pairs"]] for part in batch[:3]),
            (part[: cursor["outcomes"]] for part in batch[3:]),
        )
        self._batches.append(search.Batch(*by_pair, *by_outcome))
        check_size(sum(len(one.state) for one in self._batches), sum(len(one.ends) for one in self._batches))
        self._batch, cursor["pairs"], cursor["outcomes"] = _batch(following, following), 0, 0
        self._repeats[:] = -1

    def arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        marks = self._frontier.marks[: self._frontier.states.size[0]]
        return marks & search.ENDS != 0, marks & search.GOES_ON != 0

    def labels(self) -> tuple[list[Hashable], list[Hashable]]:
        states, actions = self._frontier.states, self._actions
        found = self._state.labels(states.keys[len(self._known) : states.size[0]])
        return self._known + found, self._action.labels(actions.keys[: actions.size[0]])

    def rows(self, place: np.ndarray, column: np.ndarray) -> Rows:
        """In order of state and action, which spares `assemble` a slower way to it."""
        state, action, counts = (
            np.concatenate(parts) for parts in islice(zip(*self._batches, strict=True), 3)
        )
        state, action = place[state], column[action]
        order = (state.astype(np.int64) * len(column) + action).argsort(kind="stable")
        indptr, starts = np.append(0, counts[order].cumsum()), np.empty(len(order), np.int64)
        starts[order] = indptr[:-1]
        model = _batch(0, indptr[-1])
        while self._batches:  # each is freed once it is copied
            batch = self._batches.pop()
            starts, own = np.split(starts, [len(starts) - len(batch.state)])
            search.scatter(batch, own, place, model)
        return Rows((state[order], action[order]), indptr, *model[3:])


def _batch(pairs: int, outcomes: int) -> search.Batch:
    return search.Batch(*map(np.empty, [pairs] * 3 + [outcomes] * 4, _KINDS))
