"""What a policy is worth, from rows that had no part in choosing or modelling it.

Each fold's rows correct the value that a model of the other folds gives: the estimate is that value plus the
rows' TD errors, each weighted by how much more often the policy meets its state and action than the log did.
It is right if either the values or the weights are: it is doubly robust (Kallus and Uehara, 2022).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tabrl.kernels.logs.passes import add_starts, correct
from tabrl.kernels.logs.sweeps import spread_terms
from tabrl.logs.counts import UNWEIGHTED, share
from tabrl.logs.estimation.folds import FOLDS, Folds, Part
from tabrl.logs.estimation.intervals import Sum
from tabrl.logs.model import Model, PairPolicy, PolicyModel
from tabrl.logs.sample import Sample
from tabrl.logs.threads import side_by_side

_OVERLAP = 1.1  # the folds' terms are not quite independent, since each one's rows shape the others' weights
# A model flatters the policy that it chose. The held rows take that back, but with weights from that model,
# so a large correction is also inexact. The interval allows for this part of it being wrong.
_MISCORRECTION = 0.5

# From a sample, a part of it and the policy that the part had before, if any, to one of the log's own pairs.
Chooser = Callable[[Sample, Part, PairPolicy | None], PairPolicy]


class NoEndings(Exception):
    """Some part of the log cannot be valued."""


class Target(NamedTuple):
    """A policy to judge: one that is given, or a way to choose one."""

    choose: Chooser
    chosen: bool  # whether it comes from the log, and so copies the logged mix where it changes nothing
    unknown: np.ndarray | None = None  # by state: its chance of doing what the log never shows there
    speaks: np.ndarray | None = None  # by state: whether a given policy does more than go on as logged


class DoublyRobustTerms(NamedTuple):
    """One fold's part of an estimate."""

    corrections: np.ndarray  # by unit
    starts: np.ndarray  # by unit: the model's value of its episodes' first states
    powers: np.ndarray  # the sums of the weights, their squares and their fourth powers
    largest: float  # TD error
    reweighted: bool


class _Fold(NamedTuple):
    policy: PairPolicy
    new: DoublyRobustTerms
    old: DoublyRobustTerms | None
    taken: np.ndarray  # by pair: how often the fold's policy takes it


@dataclass(eq=False)
class CrossFit:
    """A target on a sample: each fold judges the policy that is found without it.

    `before` has each part's policy from another sample of the same rows. It stays unless the target is to
    choose `again`. `returns` is the mean return of the episodes, if that needs no model.
    """

    sample: Sample
    folds: Folds
    target: Target
    returns: Sum | None
    before: Sequence[PairPolicy] | None = None
    again: bool = False

    @cached_property
    def _first_states(self) -> np.ndarray:
        return np.asarray(self.sample.log.state[self.sample.log.first[:-1]], np.intp)

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each fold's share of the start probabilities, and in a last row that of the long episodes."""
        folds, size = self.folds, self.sample.seen.size
        group = folds.fold[folds.opener].astype(np.intp)
        group[folds.long] = FOLDS
        group *= size
        group += self._first_states
        counts = np.bincount(group, minlength=(FOLDS + 1) * size)
        return counts.reshape(FOLDS + 1, size) / folds.episodes

    @cached_property
    def start(self) -> np.ndarray:
        return np.bincount(self._first_states, minlength=self.sample.seen.size) / self.sample.log.episodes

    @cached_property
    def policy(self) -> PairPolicy:
        """That of the whole log, on the log's own pairs."""
        return self._policy(Part(FOLDS, self.sample.model, self.sample.past, self.start, self.folds))

    @cached_property
    def found(self) -> PolicyModel:
        return PolicyModel(self.sample.model, self._lifted[0], self.start)

    @cached_property
    def past(self) -> PolicyModel:
        return PolicyModel(self.sample.past, PairPolicy.of(self.sample.seen), self.start)

    @cached_property
    def _lifted(self) -> tuple[PairPolicy, np.ndarray]:
        return self.sample.lifted(self.policy, self.target.chosen)

    def _policy(self, part: Part) -> PairPolicy:
        before = None if self.before is None else self.before[part.number]
        return self.target.choose(self.sample, part, before) if before is None or self.again else before

    @property
    def policies(self) -> list[PairPolicy]:
        return [*(fold.policy for fold in self._folds), self.policy]

    @cached_property
    def outside(self) -> float:
        """The steps of an episode whose outcome the log does not show."""
        seen, split, unknown = self.sample.seen, self.sample.split, self.target.unknown
        policy, missing = self._lifted
        if unknown is not None:
            missing = missing + (unknown if split is None else unknown[split.parent])
        if self.target.chosen and split is None:  # no row is left to check a choice that rests on one
            missing = missing + seen.by_state(policy.weights * (seen.support < 1.5))
        return self.sample.outside(self.found, self.past, missing)

    @cached_property
    def _folds(self) -> list[_Fold]:
        _ = self.policy, self._starts, self.folds.opening  # made once, before the threads need them
        return side_by_side([partial(self._fold, number) for number in range(FOLDS)], len(self.sample.log))

    def _fold(self, number: int) -> _Fold:
        sample, folds, seen = self.sample, self.folds, self.sample.seen
        held = folds.fold == number
        sums = seen.tally(folds.first, held)
        counts = sums[:, 0].copy()
        portion = counts.sum() / len(sample.log)
        start = self.start - self._starts[number] - portion * self._starts[FOLDS]
        model = past = Model(seen, np.subtract(seen.sums, sums, out=sums), sample.gamma)
        if not past.solvable:
            raise NoEndings
        if sample.weights is not None:
            weighted = sample.weighted_sums - seen.tally(folds.first, held, sample.row_weights)
            model = Model(seen, sums, sample.gamma, weighted)
        part = Part(number, model, past, start.clip(min=0), folds)
        policy = self._policy(part) if self.policy.weights.any() else self.policy
        lifted = sample.lifted(policy, self.target.chosen)[0]
        counts *= seen.weight
        rows = seen.by_pair(counts), seen.by_pair(counts * (seen.successor == seen.size))

        found = PolicyModel(model, lifted, part.start, soft=True)
        new = self._terms(found, part, held, portion, rows, sample.row_weights)
        old = None
        if self.returns is None:
            old = new
            if found.differs or sample.weights is not None:
                as_logged = PolicyModel(past, PairPolicy.of(seen), part.start)
                old = self._terms(as_logged, part, held, portion, rows, UNWEIGHTED)
        taken = (found.occupancy / part.start.sum())[seen.state] * lifted.completed(seen, seen.behaviour)
        return _Fold(policy, new, old, taken)

    def _terms(
        self, found: PolicyModel, part: Part, held: np.ndarray, portion: float,
        rows: tuple[np.ndarray, np.ndarray], weights: np.ndarray,
    ) -> DoublyRobustTerms:  # fmt: skip
        """`rows` counts, for each pair, the held rows and those of them that ended."""
        folds, seen, model = self.folds, self.sample.seen, found.model
        v, holes, gamma = found.v, found.holes[seen.state], model.gamma
        # Where the policy is the logged one, rows need no reweighting by action and are compared with v.
        kept = (found.policy.rest(seen) == 1)[seen.state]
        usual = model.mixed(found.q)[seen.state]
        expected = np.where(holes, v[seen.state], np.where(kept | (model.count == 0), usual, found.q))
        ratio = share(found.occupancy, model.visits)[seen.state]
        taken = found.policy.completed(seen, seen.behaviour)
        factor = share(taken, seen.behaviour)
        if self.target.chosen and found.differs:
            # An action that looks best by luck tends to have few rows in the model, and so many held ones.
            # Their weights are scaled to take back the model's advantage exactly once.
            lead = ratio * (expected - usual).clip(min=0)
            claimed = (lead * taken) @ seen.by_state(rows[0])[seen.state]
            checked = (lead * factor) @ rows[0]
            factor = np.where(kept, factor, factor * np.clip(claimed / checked if checked else 1.0, 0.5, 2.0))
        # If episodes last too long in the model, its weights add up to more episodes than there are.
        leaving = (1 - gamma) * rows[0] + gamma * rows[1]
        ratio /= max((ratio * factor) @ leaving / max(1 - part.start.sum(), 1e-12), 1.0)

        terms = np.empty((len(seen.pair), 3))
        by_pair = np.where(holes, np.nan, ratio), factor, expected
        spread_terms(seen.indptr, seen.successor, seen.weight, *by_pair, gamma, v, terms)
        corrections = np.zeros(folds.size)
        *powers, largest = correct(
            folds.first, held, folds.unit, folds.opening, seen.of_row, seen.reward, weights, terms, gamma,
            corrections,
        )  # fmt: skip
        starts = np.zeros(folds.size)
        add_starts(self._first_states, folds.episode_unit, v / folds.episodes, starts)
        long = v[self._first_states[folds.long]] / folds.episodes  # every fold has a say in these
        np.subtract.at(starts, folds.episode_unit[folds.long], long)
        starts[np.arange(folds.size) % FOLDS != part.number] = 0
        np.add.at(starts, folds.episode_unit[folds.long], portion * long)
        return DoublyRobustTerms(corrections, starts, np.array(powers), largest, not kept.all())

    def _sum(self, parts: list[DoublyRobustTerms]) -> Sum:
        corrections, starts, powers = (np.sum(each, axis=0) for each in list(zip(*parts, strict=True))[:3])
        # A rare reward may be missing: allow for one more, at a typical weight.
        surprise = max(part.largest for part in parts) ** 2 * powers[2] / (powers[1] or 1.0)
        return Sum(
            float(starts.sum() + corrections.sum()),
            corrections - corrections.mean() + self.folds.centred(starts),
            surprise,
            _OVERLAP if any(part.reweighted for part in parts) else 1.0,
        )

    @property
    def effective_steps(self) -> float:
        powers = np.sum([fold.new.powers for fold in self._folds], axis=0)
        return float(powers[0] ** 2 / (powers[1] or 1.0))

    @cached_property
    def new(self) -> Sum:
        """The policy's value."""
        total, found = self._sum([fold.new for fold in self._folds]), self.found
        risk = found.doubt(self.outside)
        if not self.target.chosen:
            # With enough data the model and the held rows agree, so their difference shows what is lacking.
            risk += abs(found.value - total.value)
            return total.widened(risk, risk)
        risk += _MISCORRECTION * abs(sum(fold.new.corrections.sum() for fold in self._folds))
        # The returned policy learned from more rows than those judged. The model says what that is worth.
        behind = found.v[found.model.seen.state] - found.q
        drift = float(
            np.mean([fold.taken for fold in self._folds], axis=0) @ (behind * (found.model.count > 0))
        )
        return total.widened(risk + max(-drift, 0), risk + max(drift, 0))

    @cached_property
    def old(self) -> Sum:
        """The value of what was done."""
        if self.returns is not None:
            return self.returns
        total = self._sum([fold.old for fold in self._folds if fold.old is not None])
        doubt = self.past.doubt(self.past.pooled if self.sample.split is None else 0.0)
        return total.widened(doubt, doubt)

    @cached_property
    def gain(self) -> Sum:
        found, model, seen = self.found, self.sample.model, self.sample.seen
        gain = self.new.minus(self.old).widened(self.old.above, self.old.below)
        if not found.differs and self.sample.weights is None:
            gain = replace(gain, value=0.0, terms=0 * gain.terms)
            if not self.target.chosen and not self.outside > self.past.pooled:
                return Sum(0.0, gain.terms)
        if not self.target.chosen:
            return gain
        # Where nothing changes, the policy has the logged frequencies, which are only near the true ones.
        scatter = model.mixed((found.q - model.mixed(found.q)[seen.state]) ** 2)
        copying = (found.occupancy**2 * found.policy.rest(seen)) @ (scatter / model.visits.clip(min=1))
        return gain.widened(0.0, 0.0, float(copying))
