"""The one gate through which every model passes: it checks outcomes and puts them in their stored form."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tabrl import checks
from tabrl.errors import ProblemError, SettingError
from tabrl.problems.mdp.storage import ModelArrays
from tabrl.problems.spaces.labels import Labels

Event = tuple[float, Hashable, float, bool]  # probability, next state, reward, terminated

SUM_TOLERANCE = 1e-6  # lets single-precision rows through; they are then rescaled
BELOW_ZERO = -SUM_TOLERANCE / 4  # a probability from here to 0, such as 1 - 0.9 - 0.1, is a rounded 0
_BLOCK = 1 << 16  # pairs that are checked at a time, so that no check needs memory of the model's size
_EPS = float(np.finfo(float).eps)


def assemble(
    states: Labels,
    actions: Labels,
    *,
    indptr: np.ndarray,
    landing: np.ndarray,
    probability: np.ndarray,
    reward: np.ndarray | None = None,
    pair_reward: np.ndarray | None = None,
    ends: np.ndarray | None = None,
    pairs: tuple[np.ndarray, np.ndarray] | None = None,
    legal: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
    start: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    copy: bool = True,
    **about: Any,
) -> ModelArrays:
    """Check outcomes that are grouped in rows, as in a CSR matrix. `MDP.of` makes a model of the result.

    Row i belongs to state `pairs[0][i]` and action `pairs[1][i]`, in any order, and other pairs are illegal.
    Without `pairs`, row `s*A + a` belongs to state s and action a. `landing`, `probability`, `ends` and
    `reward` hold an entry for each outcome; in place of the last, `pair_reward` holds one for each row.
    `legal` and `mask` are (S, A). A row that is illegal, or whose `pair_reward` is masked, is ignored, and so
    are the outcomes of a terminal state. Landing in one ends. Without `copy`, it keeps the arrays given.
    """
    shape = (states.size, actions.size)
    for unknown in about.keys() - {"name", "gamma", "time_limit", "grid"}:
        raise SettingError(f"A model has no setting {unknown!r}. It takes name, gamma and time_limit.")
    if min(shape) < 1:
        raise ProblemError("A model needs at least one state and one action.")
    if pairs is None:
        checks.table_size(*shape)
        pairs = (
            np.arange(shape[0], dtype=np.int32).repeat(shape[1]),
            np.tile(np.arange(shape[1], dtype=np.int32), shape[0]),
        )
    check_size(max(len(pairs[0]), shape[0]), len(landing))
    over = flags("terminal", terminal, shape[:1], False)
    paid = reward if pair_reward is None else np.asarray(pair_reward).ravel()
    assert paid is not None
    rows = _Rows(states, actions, pairs, indptr, landing, probability, paid, pair_reward is None, ends)
    rows.given = rows.given if copy else ()
    del pairs
    masked = pair_reward is not None and hasattr(pair_reward, "mask")
    wanted = ~np.ma.getmaskarray(np.asanyarray(pair_reward)).ravel() if masked else None
    if legal is not None:
        listed = flags("legal", legal, shape, True)[rows.state, rows.action]
        wanted = listed if wanted is None else wanted & listed
    rows.select(wanted)
    rows.drop_impossible(over)
    rows.add_endings(over)
    state_indptr = rows.state.searchsorted(np.arange(shape[0] + 1, dtype=rows.state.dtype)).astype(np.uint32)
    allowed = None if mask is None else flags("mask", mask, shape, True)[rows.state, rows.action]
    offered = np.diff(state_indptr) if allowed is None else np.bincount(rows.state, allowed, shape[0])
    if not offered.all():
        raise ProblemError(
            f"State {states[int(offered.argmin())]!r} has no legal action. Give it one, or make it terminal."
        )
    expected = rows.checked_rewards()
    ending = rows.ends if rows.ends is not None and rows.ends.any() else None
    landing = rows.own(rows.landing, np.uint32)
    return ModelArrays(
        states,
        actions,
        state_indptr=state_indptr,
        pair_action=rows.own(rows.action, np.int32),
        pair_reward=expected,
        pair_allowed=allowed,
        indptr=rows.own(rows.indptr, np.uint32),
        successor=landing if ending is None else np.where(ending, np.uint32(shape[0]), landing),
        probability=rows.probability,
        outcome_reward=rows.own(rows.reward, np.float64) if rows.paid_by_outcome else None,
        landing=None if ending is None else landing,
        terminal=over,
        start=_start(start, over),
        **about,
    )


def check_size(pairs: int, outcomes: int) -> None:
    """Refuse a model with too many legal pairs or outcomes."""
    for count, limit, what in (
        (pairs, checks.MAX_PAIRS, "state-action pairs"),
        (outcomes, checks.MAX_OUTCOMES, "outcomes"),
    ):
        if count > limit:
            raise ProblemError(
                f"A model with {count:,} {what} is too large: the limit is {limit:,}. "
                "Use fewer or coarser states or actions."
            )


def numbers(name: str, values: object) -> np.ndarray:
    if hasattr(values, "mask") and np.ma.is_masked(values):  # merely asking imports numpy.ma, which is slow
        raise ProblemError(f"{name} has masked entries. Say what they stand for, as in {name}.filled(0).")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":  # NumPy would drop the imaginary parts
            raise TypeError("these are complex")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ProblemError(f"{name} must be a rectangular array of real numbers ({error}).") from error


def flags(name: str, given: ArrayLike | None, shape: tuple[int, ...], default: bool) -> np.ndarray:
    if given is None:
        return np.full(shape, default)
    array = given if type(given) is np.ndarray else numbers(name, given)
    if array.shape != shape or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
        raise ProblemError(
            f"{name} must be booleans of shape {shape}, not other numbers or the shape {array.shape}."
        )
    return array.astype(bool, order="C")


def _start(given: ArrayLike | None, terminal: np.ndarray) -> np.ndarray:
    if given is None:
        live = terminal if terminal.all() else ~terminal
        return np.where(live, 1 / np.count_nonzero(live), 0.0)
    start = numbers("start", given)
    if (
        start.shape != terminal.shape
        or not (start >= BELOW_ZERO).all()
        or abs(start.sum() - 1) > SUM_TOLERANCE
    ):
        raise ProblemError(f"start must be {len(terminal):,} probabilities, one per state, that sum to 1.")
    start = start.clip(min=0)
    return start / start.sum() if abs(start.sum() - 1) > 1e-12 else start


class _Rows:
    """Outcomes grouped by pair, on their way into a model. An array is copied only when it has to change."""

    def __init__(
        self,
        states: Labels,
        actions: Labels,
        pairs: tuple[np.ndarray, np.ndarray],
        indptr: np.ndarray,
        landing: np.ndarray,
        probability: np.ndarray,
        reward: np.ndarray,
        paid_by_outcome: bool,
        ends: np.ndarray | None,
    ) -> None:
        self.states, self.actions = states, actions
        self.state, self.action = pairs
        self.indptr, self.landing, self.ends = indptr, landing, ends
        self.probability = numbers("A probability", probability)
        self.reward, self.paid_by_outcome = numbers("The reward", reward), paid_by_outcome
        self.given: tuple[np.ndarray, ...] = (*pairs, indptr, landing, probability, reward)
        size = len(self.state)
        if (
            indptr.shape != (size + 1,)
            or self.action.shape != (size,)
            or indptr[0] != 0
            or (indptr[1:] < indptr[:-1]).any()
            or any(part is not None and part.shape != (indptr[-1],) for part in (landing, probability, ends))
            or self.reward.shape != (len(landing) if paid_by_outcome else size,)
            or not (_within(self.state, states.size) and _within(self.action, actions.size))
        ):
            raise ProblemError("The model's arrays do not fit together.")

    def own(self, array: np.ndarray, dtype: type) -> np.ndarray:
        """The array as `dtype`, sharing no memory with what was given."""
        return array.astype(dtype, order="C", copy=any(np.may_share_memory(array, a) for a in self.given))

    def select(self, wanted: np.ndarray | None) -> None:
        """Keep the `wanted` rows, in order of state and then action."""
        state, action = self.state, self.action
        if not ((state[1:] > state[:-1]) | ((state[1:] == state[:-1]) & (action[1:] > action[:-1]))).all():
            codes = state.astype(np.int64) * self.actions.size + action.astype(np.int64)
            order = codes.argsort(kind="stable")
            twice = np.flatnonzero(np.diff(codes[order]) == 0)
            if len(twice):
                raise ProblemError(f"{self._name(int(order[twice[0]]))} is listed more than once.")
            self._take(order if wanted is None else order[wanted[order]])
        elif wanted is not None and not wanted.all():
            self._take(np.flatnonzero(wanted))

    def _take(self, rows: np.ndarray) -> None:
        begin = self.indptr[rows].astype(np.int64)
        counts = self.indptr[rows + 1].astype(np.int64) - begin
        self.indptr = np.append(0, counts.cumsum())
        self.state, self.action = self.state[rows], self.action[rows]
        self.reward = self.reward if self.paid_by_outcome else self.reward[rows]
        places = (begin - self.indptr[:-1]).repeat(counts)
        places += np.arange(len(places))
        self._take_outcomes(places)

    def _take_outcomes(self, kept: np.ndarray) -> None:
        self.landing, self.probability = self.landing[kept], self.probability[kept]
        self.ends = None if self.ends is None else self.ends[kept]
        self.reward = self.reward[kept] if self.paid_by_outcome else self.reward

    def drop_impossible(self, terminal: np.ndarray) -> None:
        """Drop the outcomes that have no chance, and those of terminal states."""
        dropped = self.probability <= 0
        if dropped.any():
            dropped &= self.probability >= BELOW_ZERO
        if terminal.any():
            dropped |= terminal[self.state].repeat(np.diff(self.indptr))
        if dropped.any():
            self.indptr = self.indptr - np.flatnonzero(dropped).searchsorted(self.indptr)
            self._take_outcomes(~dropped)
        if not _within(self.landing, self.states.size):
            outside = (self.landing < 0) | (self.landing >= self.states.size)
            self._refuse(outside, "leads outside the states, to index", self.landing, by_outcome=True)

    def add_endings(self, terminal: np.ndarray) -> None:
        """End the outcomes that land in a terminal state, and give its pairs one that pays nothing."""
        if not terminal.any():
            return
        bare = np.flatnonzero(terminal & (np.bincount(self.state, minlength=len(terminal)) == 0))
        if len(bare):  # a terminal state that lists no action accepts them all
            check_size(len(self.state) + len(bare) * self.actions.size, 0)
            added = bare.repeat(self.actions.size)
            places = self.state.searchsorted(added)
            self.state = np.insert(self.state.astype(np.int32), places, added)
            every = np.tile(np.arange(self.actions.size), len(bare))
            self.action = np.insert(self.action.astype(np.int32), places, every)
            self.indptr = np.insert(self.indptr, places, self.indptr[places])
            self.reward = self.reward if self.paid_by_outcome else np.insert(self.reward, places, 0.0)
        over = terminal[self.state]
        places = self.indptr[:-1][over].astype(np.int64)
        ends = terminal[self.landing] if self.ends is None else terminal[self.landing] | self.ends
        self.ends = np.insert(ends, places, True)
        self.landing = np.insert(self.landing.astype(np.uint32, copy=False), places, self.state[over])
        self.probability = np.insert(self.probability, places, 1.0)
        self.reward = (
            np.insert(self.reward, places, 0.0) if self.paid_by_outcome else np.where(over, 0.0, self.reward)
        )
        self.indptr = self.indptr + np.append(0, over.cumsum())

    def checked_rewards(self) -> np.ndarray:
        """Each pair's expected reward, once its probabilities have been checked and rescaled."""
        self._refuse(~(self.probability > 0), "has the probability", self.probability, by_outcome=True)
        self._refuse(~np.isfinite(self.reward), "has the reward", self.reward, self.paid_by_outcome)
        self.probability = self.own(self.probability, np.float64)
        expected = np.empty(len(self.state)) if self.paid_by_outcome else self.own(self.reward, np.float64)
        for begin in range(0, len(self.state), _BLOCK):
            bounds = self.indptr[begin : begin + _BLOCK + 1].astype(np.intp)
            counts, starts = np.diff(bounds), bounds[:-1] - bounds[0]
            chances = self.probability[bounds[0] : bounds[-1]]
            totals = np.add.reduceat(chances, starts) if counts.all() else np.sign(counts)
            gaps = abs(totals - 1)
            fault = "needs probabilities that sum to 1, but they sum to"
            self._refuse(gaps > SUM_TOLERANCE, fault, totals, by_outcome=False, offset=begin)
            # Rows that are off by rounding alone are left alone, so that saving and loading changes nothing.
            if (off := gaps > counts * _EPS).any():
                chances /= np.where(off, totals, 1.0).repeat(counts)
            if self.paid_by_outcome:
                terms = chances * self.reward[bounds[0] : bounds[-1]]
                expected[begin : begin + _BLOCK] = fair_sums(terms, starts)
        return expected

    def _name(self, row: int) -> str:
        return f"State {self.states[int(self.state[row])]!r}, action {self.actions[int(self.action[row])]!r}"

    def _refuse(
        self, bad: np.ndarray, fault: str, values: np.ndarray, by_outcome: bool, offset: int = 0
    ) -> None:
        if bad.any():
            place = int(bad.argmax())
            row = int(np.searchsorted(self.indptr, place, side="right")) - 1 if by_outcome else place + offset
            remedy = " To rule an action out, pass legal=." if values[place] == -np.inf else ""
            raise ProblemError(f"{self._name(row)} {fault} {values[place]:.9g}.{remedy}")


def fair_sums(terms: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The sum of each stretch of `terms`, and exactly 0 where only rounding is left.

    A fair gamble must pay nothing: undiscounted, a loop that paid 1e-17 would be unbounded.
    """
    sums: np.ndarray = np.add.reduceat(terms, starts)
    sums[abs(sums) <= 4 * _EPS * np.add.reduceat(abs(terms), starts)] = 0
    return sums


def _within(indices: np.ndarray, size: int) -> bool:
    return not len(indices) or bool(indices.min() >= 0 and indices.max() < size)
