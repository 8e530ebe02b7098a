"""The one gate through which every model passes: it checks outcomes and puts them in `MDP`'s form."""

from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Labels

SUM_TOLERANCE = 1e-6  # lets single-precision rows through; they are then rescaled


def assemble(
    states: Labels,
    actions: Labels,
    *,
    first: np.ndarray,
    landing: np.ndarray,
    probability: np.ndarray,
    reward: np.ndarray,
    ends: np.ndarray | None = None,
    legal: Any = None,
    terminal: Any = None,
    start: Any = None,
    mask: Any = None,
    **about: Any,
) -> MDP:
    """Build a model from outcomes grouped by pair, as in a CSR matrix with row `s*A + a`.

    `landing`, `probability` and `ends` hold one entry per outcome; `reward` does too, or is (S, A).
    Landing in a terminal state ends. The outcomes of illegal actions and terminal states are ignored.
    The arrays given are copied, never kept.
    """
    shape = (states.size, actions.size)
    checks.table_size(*shape)
    if min(shape) < 1:
        raise ProblemError("A model needs at least one state and one action.")
    if len(landing) > checks.MAX_OUTCOMES:
        raise ProblemError(f"The model has {len(landing):,} outcomes; the limit is {checks.MAX_OUTCOMES:,}.")
    terminal = flags("terminal", terminal, shape[:1], False)
    legal = flags("legal", legal, shape, True)
    legal[terminal & ~legal.any(axis=1)] = True
    mask = None if mask is None else flags("mask", mask, shape, True) & legal
    stuck = np.flatnonzero(~(legal if mask is None else mask).any(axis=1))
    if len(stuck):
        raise ProblemError(
            f"State {states[stuck[0]]!r} has no legal action. Give it one, or make it terminal."
        )

    rows = _Rows(states, actions, first, landing, probability, reward, ends)
    rows.keep_only((legal & ~terminal[:, None]).ravel())
    rows.check()
    rows.add_endings(np.flatnonzero(legal & terminal[:, None]), terminal)
    ends = rows.ends if rows.ends is not None and rows.ends.any() else None
    landing = rows.landing.astype(np.uint32)
    return MDP(
        states,
        actions,
        first=rows.first.astype(np.uint32),
        successor=landing if ends is None else np.where(ends, np.uint32(shape[0]), landing),
        probability=rows.probability,
        reward=rows.expected_reward().reshape(shape),
        outcome_reward=rows.reward.copy() if rows.paid_by_outcome else None,
        landing=None if ends is None else landing,
        legal=legal,
        terminal=terminal,
        start=_start(start, terminal),
        mask=mask,
        **about,
    )


def numbers(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ProblemError(f"{name} must be a rectangular array of numbers ({error}).") from error


def flags(name: str, given: Any, shape: tuple[int, ...], default: bool) -> np.ndarray:
    if given is None:
        return np.full(shape, default)
    array = np.asarray(given)
    if array.shape != shape or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
        raise ProblemError(
            f"{name} must be booleans of shape {shape}, not {array.dtype} of shape {array.shape}."
        )
    return array.astype(bool, order="C")


def _start(given: Any, terminal: np.ndarray) -> np.ndarray:
    if given is None:
        live = terminal if terminal.all() else ~terminal
        return live / live.sum()
    start = numbers("start", given)
    if start.shape != terminal.shape or not (start >= 0).all() or abs(start.sum() - 1) > SUM_TOLERANCE:
        raise ProblemError(f"start must be {len(terminal):,} probabilities, one per state, that sum to 1.")
    return start / start.sum() if abs(start.sum() - 1) > 1e-12 else start.copy()


class _Rows:
    """Outcomes grouped by pair, on their way into a model."""

    def __init__(
        self,
        states: Labels,
        actions: Labels,
        first: np.ndarray,
        landing: np.ndarray,
        probability: np.ndarray,
        reward: np.ndarray,
        ends: np.ndarray | None,
    ) -> None:
        self.states, self.actions = states, actions
        self.first, self.landing = first.astype(np.int64), landing
        self.probability = np.array(probability, dtype=np.float64)
        self.paid_by_outcome = reward.ndim == 1
        self.reward = numbers("The reward", reward).ravel()
        self.ends = ends
        pairs = states.size * actions.size
        if (
            self.first.shape != (pairs + 1,)
            or self.first[0] != 0
            or (np.diff(self.first) < 0).any()
            or any(
                array is not None and array.shape != (self.first[-1],)
                for array in (landing, probability, ends)
            )
            or len(self.reward) != (len(landing) if self.paid_by_outcome else pairs)
        ):
            raise ProblemError("The model's arrays do not fit together.")
        self.live = np.ones(pairs, bool)

    def keep_only(self, live: np.ndarray) -> None:
        """Drop impossible outcomes, and those of pairs that are not live."""
        self.live = live
        if not self.paid_by_outcome:
            self.reward = np.where(live, self.reward, 0.0)
        keep = self.probability != 0
        if not live.all():
            keep &= np.repeat(live, np.diff(self.first))
        if keep.all():
            return
        self.first -= np.searchsorted(np.flatnonzero(~keep), self.first)
        self.landing, self.probability = self.landing[keep], self.probability[keep]
        self.ends = None if self.ends is None else self.ends[keep]
        self.reward = self.reward[keep] if self.paid_by_outcome else self.reward

    def check(self) -> None:
        if len(self.landing) and not 0 <= self.landing.min() <= self.landing.max() < self.states.size:
            outside = ~((self.landing >= 0) & (self.landing < self.states.size))
            self._refuse(outside, True, "leads outside the states, to index", self.landing)
        self._refuse(~(self.probability > 0), True, "has the probability", self.probability)
        self._refuse(~np.isfinite(self.reward), self.paid_by_outcome, "has the reward", self.reward)
        totals = np.where(self.live, self._sums(self.probability), 1.0)
        gaps = abs(totals - 1)
        self._refuse(
            gaps > SUM_TOLERANCE, False, "needs probabilities that sum to 1, but they sum to", totals
        )
        # Rows that are off by rounding alone are left alone, so that saving and loading changes nothing.
        counts = np.diff(self.first)
        off = gaps > counts * np.finfo(float).eps
        if off.any():
            self.probability /= np.repeat(np.where(off, totals, 1.0), counts)

    def add_endings(self, pairs: np.ndarray, terminal: np.ndarray) -> None:
        """End the outcomes that land in a terminal state, and give each of `pairs` one that pays nothing."""
        if not len(pairs):
            return
        places = self.first[pairs]
        ends = terminal[self.landing] if self.ends is None else terminal[self.landing] | self.ends
        self.ends = np.insert(ends, places, True)
        self.landing = np.insert(self.landing, places, pairs // self.actions.size)
        self.probability = np.insert(self.probability, places, 1.0)
        self.reward = np.insert(self.reward, places, 0.0) if self.paid_by_outcome else self.reward
        self.first += np.searchsorted(pairs, np.arange(len(self.first)))

    def expected_reward(self) -> np.ndarray:
        if not self.paid_by_outcome:
            return self.reward
        terms = self.probability * self.reward
        mean = self._sums(terms)
        # A fair gamble must pay exactly nothing: undiscounted, a loop that paid 1e-17 would be unbounded.
        mean[abs(mean) <= 4 * np.finfo(float).eps * self._sums(np.abs(terms, out=terms))] = 0
        return mean

    def _sums(self, values: np.ndarray) -> np.ndarray:
        filled = self.first[:-1] < self.first[1:]
        sums = np.zeros(len(filled))
        sums[filled] = np.add.reduceat(values, self.first[:-1][filled])
        return sums

    def _refuse(self, bad: np.ndarray, by_outcome: bool, fault: str, values: np.ndarray) -> None:
        if bad.any():
            place = int(bad.argmax())
            pair = int(np.searchsorted(self.first, place, side="right")) - 1 if by_outcome else place
            state, action = divmod(pair, self.actions.size)
            raise ProblemError(
                f"State {self.states[state]!r}, action {self.actions[action]!r} {fault} {values[place]:.9g}."
            )
