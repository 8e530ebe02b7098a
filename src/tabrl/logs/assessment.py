"""From a log and a policy, or a way to choose one, to estimates that have had their assumptions tested.

Suspects are screened, and the log is refitted with each that shows up. What counts is how far that moves the
gain. Where it does, the policy is chosen again and a refit gives the estimate.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tabrl.logs.assumptions import findings, repairs
from tabrl.logs.assumptions.associations import FOUND, HINTED
from tabrl.logs.assumptions.suspects import Bins, Screening, Suspect
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.estimation.doubly_robust import CrossFit, NoEndings, Target
from tabrl.logs.estimation.folds import MIN_CLUSTERS, MIN_STRETCHES, Folds
from tabrl.logs.estimation.intervals import MOST_OUTSIDE, Sum, beyond
from tabrl.logs.estimation.returns import Returns
from tabrl.logs.model import PairPolicy, PolicyModel
from tabrl.logs.sample import Sample, Weights
from tabrl.logs.steps import Steps
from tabrl.logs.threads import side_by_side
from tabrl.results.estimate import Estimate
from tabrl.results.findings import Finding

SCORES = ("estimate", "logged", "gain")
_MOVED = ("bins", "step", "previous action")  # the suspects on which earlier actions have an effect
_OWNERS = ("episode", "cluster")
# A suspect only stands in for what is missing. The interval allows for this part of its shift again.
_REMAINDER = {"previous action": 1.0, "previous row": 1.0, "previous visit": 1.0, "habit": 1.0, "bins": 0.5}
_LEAST_REMAINDER = 0.25
_REFITTED = 2.5  # a normal score
_SEPARATED = 0.8  # of the choice of action: then no test could tell the suspect's effect from the action's
_PERIODS = 40


class Assessment(NamedTuple):
    policy: PairPolicy
    sample: Sample  # with the weights under which the policy was chosen
    start: np.ndarray
    scores: dict[str, Estimate]
    findings: list[Finding]


@dataclass
class _Refit:
    suspect: Suspect
    confounds: bool  # if so the plain estimate cannot be trusted, however near this one is
    fit: CrossFit
    shift: Sum

    @property
    def outside(self) -> bool:
        return self.fit.outside > MOST_OUTSIDE


def assess(log: Steps, seen: Outcomes, gamma: float, target: Target, bins: Bins, seed: int) -> Assessment:
    return _Assessor(log, seen, gamma, target, seed).assess(bins)


class _Assessor:
    def __init__(self, log: Steps, seen: Outcomes, gamma: float, target: Target, seed: int) -> None:
        self.log, self.target, self.seed = log, target, seed
        weights = None if log.propensity is None else Weights.of(seen, log.propensity)
        self.sample = self._spoken(Sample(log, seen, gamma, weights))
        self.returns = Returns(log, gamma)
        self.found: list[Finding] = []
        self._whole_units = True  # whether no episode is cut into blocks

    def assess(self, bins: Bins) -> Assessment:
        log = self.log
        cluster = None if log.cluster is None else log.cluster[log.first[:-1]]
        plain = self._cross_fit(Folds(log, self.seed, cluster))
        if why := self._obstacle(plain.folds):
            return self._without_estimate(plain, why)
        screening = self.screening = Screening(self.sample, plain.found, self.returns, bins)
        suspects = side_by_side(list(screening.tests()), len(log))
        if any(self._confounds(suspect) for suspect in suspects if suspect.kind == "previous row"):
            suspects.append(screening.habit())
        plain = self._with_units(plain, screening, suspects)
        try:
            return self._concluded(plain, suspects)
        except NoEndings:
            return self._without_estimate(plain, "too few episodes end, or show what followed a step")

    def _cross_fit(self, folds: Folds) -> CrossFit:
        # Without a discount, the corrected value of what was done is exactly the mean return.
        plain = (
            self.returns.whole
            and not len(folds.long)
            and (self.sample.gamma == 1 or not self.sample.seen.goes_on)
        )
        return CrossFit(self.sample, folds, self.target, self.returns.mean(folds) if plain else None)

    def _spoken(self, sample: Sample) -> Sample:
        """A given policy may leave some states as they were, with whatever drove the decisions there."""
        if sample.weights is not None and self.target.speaks is not None:
            speaks = self.target.speaks if sample.split is None else self.target.speaks[sample.split.parent]
            sample.weights = sample.weights.only(sample.seen, speaks) if speaks.any() else None
        return sample

    def _obstacle(self, folds: Folds) -> str | None:
        if not folds.enough and folds.clustered:
            return f"the log has too few clusters: it needs {MIN_CLUSTERS}"
        if not folds.enough:
            return f"the log is too small: it needs {MIN_STRETCHES} episodes, or {10 * MIN_STRETCHES} steps"
        return None if self.log.reward.any() else "every reward in the log is 0"

    def _without_estimate(self, fit: CrossFit, why: str) -> Assessment:
        scores = dict.fromkeys(SCORES, Estimate.unsupported(why))
        return Assessment(fit.policy, self.sample, fit.start, scores, self.found)

    def _confounds(self, suspect: Suspect) -> bool:
        """Whether it seems to have driven decisions in a way that logged propensities do not account for."""
        predicts = suspect.predicts
        if predicts.action <= FOUND or self.log.propensity is not None:
            return False
        if self._whole_units and suspect.kind != "time" and self.screening.one_action_each:
            return False  # a trial by groups, whose interval rests on those
        return predicts.outcome > HINTED or suspect.kind == "time" or self._separates(suspect)

    @staticmethod
    def _separates(suspect: Suspect) -> bool:
        return suspect.kind in ("time", *_OWNERS) and suspect.predicts.separation > _SEPARATED

    def _with_units(self, plain: CrossFit, screening: Screening, suspects: list[Suspect]) -> CrossFit:
        """Rows that share an episode or a period are not independent, if that tells something about them."""
        log, self._whole_units = self.log, not len(plain.folds.long)
        if log.cluster is not None:
            self.found.append(findings.of_units(int(log.cluster.max()) + 1, "clusters", False))
            return plain
        if self._whole_units:
            remembers = any(self._confounds(one) for one in suspects if one.kind.startswith("previous"))
            if not remembers or not screening.ordered or log.episodes < 5 * _PERIODS:
                return plain
            self.found.append(findings.of_units(_PERIODS, "periods", False))
            return self._cross_fit(Folds(log, self.seed, screening.periods(_PERIODS)))
        differ = any(max(one.predicts[:2]) > FOUND for one in suspects if one.kind == "episode")
        if not differ or log.episodes < MIN_CLUSTERS:
            return plain
        self._whole_units = True
        self.found.append(findings.of_units(log.episodes, "episodes", True))
        return self._cross_fit(Folds(log, self.seed, np.arange(log.episodes)))

    def _repaired(self, plain: CrossFit, suspects: list[Suspect]) -> Iterator[tuple[Suspect, Sample]]:
        for suspect in suspects:
            outcome = suspect.predicts.outcome
            if suspect.kind in _MOVED and self.sample.seen.goes_on:
                if outcome > (HINTED if suspect.kind == "bins" or self._confounds(suspect) else _REFITTED):
                    finer = repairs.refined(self.sample, suspect, plain.policy, self.seed)
                    yield suspect, self._spoken(finer)
            elif self._confounds(suspect):
                # What sets whole units apart is in the interval already.
                lenient = suspect.kind in _OWNERS and self._whole_units
                strict = not lenient and (outcome > HINTED or self._separates(suspect))
                yield suspect, self._spoken(repairs.reweighted(self.sample, suspect, strict))

    def _refits(self, plain: CrossFit, samples: list[tuple[Suspect, Sample]]) -> list[_Refit]:
        refits = []
        for suspect, sample in samples:
            fit = replace(plain, sample=sample, before=plain.policies, again=False)
            refits.append(_Refit(suspect, self._confounds(suspect), fit, fit.gain.minus(plain.gain)))
        return refits

    @staticmethod
    def _matters(refit: _Refit, plain: CrossFit) -> bool:
        suspect = refit.suspect
        if not (refit.confounds or suspect.kind == "bins" or suspect.predicts.outcome > FOUND):
            return False  # a mere hint can widen the interval, but not replace the estimate
        if refit.outside:
            return plain.outside <= MOST_OUTSIDE or refit.confounds
        large = abs(refit.shift.value) > plain.gain.radius / 4
        return refit.confounds or (refit.shift.significant and large)

    def _concluded(self, plain: CrossFit, suspects: list[Suspect]) -> Assessment:
        if self.log.propensity is not None:
            self.found.append(self._propensities(plain))
        samples = list(self._repaired(plain, suspects))
        refits = self._refits(plain, samples)
        serious = [self._matters(refit, plain) for refit in refits]
        self._report(plain, suspects, refits, serious)
        sample, leader = self.sample, _leader(refits, serious)
        if leader is not None and self.target.chosen:
            again = replace(leader.fit, again=True)
            sample = again.sample if again.sample.split is None else sample
            plain = replace(plain, before=again.policies)
            refits = self._refits(plain, samples)
            serious = [was or self._matters(refit, plain) for was, refit in zip(serious, refits, strict=True)]
            leader = _leader(refits, serious)

        fit = plain if leader is None else leader.fit
        allowances = [
            0.0,
            *(self._allowance(*both, leader, plain) for both in zip(refits, serious, strict=True)),
        ]
        if leader is not None and leader.suspect.kind == "previous action":
            # A refit leads more often when luck has enlarged its shift, so a rise is taken with caution.
            allowances.append(-leader.shift.error * (leader.shift.value > 0))
        gain = fit.gain.widened(-min(allowances), max(allowances))
        new = fit.new.widened(-min(allowances), max(allowances)) if leader is None else gain.plus(plain.old)
        scores = self._scores(plain, new, gain, fit)
        if self.target.chosen and scores["gain"].low > 0:
            self.found.append(_rare_losses(plain.found, scores["gain"].value))
        return Assessment(plain.policy, sample, plain.start, scores, self.found)

    @staticmethod
    def _allowance(refit: _Refit, serious: bool, leader: _Refit | None, plain: CrossFit) -> float:
        """How much further than the leading estimate this refit says that the gain may lie."""
        shift, kind = refit.shift, refit.suspect.kind
        if refit.outside:
            return 0.0
        if serious and leader is not None:
            remainder = _REMAINDER.get(kind, _LEAST_REMAINDER) * shift.significant
            further = refit.fit.gain.value + remainder * shift.value - leader.fit.gain.value
            if refit.confounds and kind == "previous action" and shift.value > 0:
                return min(-shift.value, 0.0)  # a hidden cause of both actions would also look like this
            return further if further * shift.value > 0 else 0.0
        # A shift that could be chance counts in proportion to how well it is measured. Only that of the
        # previous action is expected to be large: a policy always changes it.
        scale = (plain.gain.radius * (1.5 if kind == "previous action" else 0.5)) ** 2
        return shift.value * scale / (scale + shift.error**2 or 1.0)

    def _report(
        self, plain: CrossFit, suspects: list[Suspect], refits: list[_Refit], serious: list[bool]
    ) -> None:
        """One finding for each name: that which moves the gain most."""
        found = [findings.of_suspect(suspect, None, False) for suspect in suspects]
        places = list(map(id, suspects))
        for refit, matters in zip(refits, serious, strict=True):
            shift = (math.nan if matters else 0.0) if refit.outside else refit.shift.value
            moved = shift if matters else self._allowance(refit, False, None, plain)
            matters = matters if refit.outside else abs(moved) > plain.gain.radius / 4
            found[places.index(id(refit.suspect))] = findings.of_suspect(refit.suspect, shift, matters)
        found.sort(
            key=lambda finding: (finding.matters, abs(finding.shift), "neither" not in finding.finding)
        )
        self.found += reversed({finding.check: finding for finding in found}.values())

    def _propensities(self, fit: CrossFit) -> Finding:
        if self.sample.weights is None:
            return findings.of_propensities(None, False)
        shift = fit.found.value - PolicyModel(self.sample.past, fit.policy, fit.start).value
        return findings.of_propensities(shift, fit.outside > MOST_OUTSIDE or abs(shift) > fit.gain.radius / 4)

    def _scores(self, plain: CrossFit, new: Sum, gain: Sum, fit: CrossFit) -> dict[str, Estimate]:
        old, new, gain = self._anchored(plain, new, gain)
        logged = self._bounded(old.estimate(), plain.past)
        if plain.past.pooled > MOST_OUTSIDE and not self.returns.whole:
            logged = beyond(plain.past.pooled)
        outside = max(fit.outside, plain.outside)
        if outside > MOST_OUTSIDE:
            return {"estimate": beyond(outside), "logged": logged, "gain": beyond(outside)}
        estimate = self._bounded(
            new.estimate(outside=outside, effective_sample_size=fit.effective_steps), plain.found
        )
        if math.isnan(logged.value):
            return {"estimate": estimate, "logged": logged, "gain": logged}
        found = gain.estimate()
        low, high = max(found.low, estimate.low - logged.high), min(found.high, estimate.high - logged.low)
        value = estimate.value - logged.value if estimate.value != new.value else found.value
        return {
            "estimate": estimate,
            "logged": logged,
            "gain": Estimate(value, min(low, value), max(high, value)),
        }

    def _anchored(self, plain: CrossFit, new: Sum, gain: Sum) -> tuple[Sum, Sum, Sum]:
        """What was done is worth what the log's episodes earned, whatever the model says."""
        old, folds = plain.old, plain.folds
        if plain.returns is not None or len(folds.long):
            return old, new, gain
        if self.returns.whole:
            earned = self.returns.mean(folds)
        else:
            earned = self.returns.completed(folds, self.sample.seen, plain.past.v, old)
        gap = earned.minus(old)
        matters = gap.significant and abs(gap.value) > old.radius + old.below
        explained = any(finding.matters for finding in self.found)
        self.found.append(findings.of_returns(earned.value, old.value, matters, explained))
        if not (self.returns.whole or matters):  # the model also uses the rows that the discount hides
            reach = old.radius + old.below
            return old.widened(max(-gap.value - reach, 0), max(gap.value - reach, 0)), new, gain
        # The gap goes to the estimate or to the gain: to whichever its noise widens less.
        moved, narrowed = new.plus(gap), gain.minus(gap)
        if moved.radius * gain.radius > narrowed.radius * new.radius and not matters:
            return earned, new, narrowed
        doubt = gap.value * matters * plain.found.differs
        return earned, moved.widened(max(doubt, 0), max(-doubt, 0)), gain

    def _bounded(self, estimate: Estimate, found: PolicyModel) -> Estimate:
        limit = partial(self.returns.limit, self.sample.seen, found.v)
        low, high = limit(estimate.low, -1), limit(estimate.high, 1)
        if (low, high) == (estimate.low, estimate.high):
            return estimate
        low, high = limit(low, 1), limit(high, -1)  # an estimate can lie wholly beyond a limit
        return replace(
            estimate,
            value=float(np.clip(estimate.value, low, high)),
            low=float(low) + 0.0,
            high=float(high) + 0.0,
        )


def _leader(refits: list[_Refit], serious: list[bool]) -> _Refit | None:
    """The most cautious refit, unless all that differ from the plain one find a higher gain.

    Suspects can be stand-ins for one cause, and then the one that moves the gain most is nearest to it.
    """
    refits = [refit for refit, matters in zip(refits, serious, strict=True) if matters]
    moved = [refit for refit in refits if refit.outside or refit.shift.significant]
    if moved and all(refit.shift.value > 0 and not refit.outside for refit in moved):
        return max(moved, key=lambda refit: refit.fit.gain.low)
    return min(refits, key=lambda refit: -math.inf if refit.outside else refit.fit.gain.low, default=None)


def _rare_losses(found: PolicyModel, gain: float) -> Finding:
    """By the rule of three: what never happened in n tries may still have a chance of 3 in n."""
    seen = found.model.seen
    more = found.occupancy[seen.state] * (found.policy.completed(seen, seen.behaviour) - seen.behaviour).clip(
        min=0
    )
    if not more.any():  # the gain comes from acting as before, but by chance alone
        more = found.occupancy[seen.state] * seen.behaviour
    tries = more.sum() ** 2 / share(more**2, seen.support).sum()
    return findings.of_rare_losses(tries, gain * max(tries / 3, 1) / more.sum())
