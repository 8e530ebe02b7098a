"""Policy iteration on a log's model, where leaving the logged behaviour has a price.

In each state, going on as logged is one more choice, and is free. Committing to an action that was tried n
times in the state's N visits costs `caution`·s·(1/√n − 1/√N) at every visit, where s is the spread of what
followed. So a rare action needs strong evidence, and the usual one little. This joins pessimism to baseline
bootstrapping (Laroche, Trichelair and Tachet des Combes, 2019).
"""

from dataclasses import dataclass

import numpy as np

from tabrl.kernels.logs.sweeps import propose
from tabrl.logs.chains import SWEPT
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.estimation.folds import Part
from tabrl.logs.estimation.intervals import MOST_OUTSIDE
from tabrl.logs.model import FINE, KEEP, Model, PairPolicy, PolicyModel
from tabrl.logs.sample import Sample, Split

_REPRICINGS = 5  # prices depend on the values; after these steps they only rise, so that they settle
_FEW = 6  # actions
_MOST_STEPS = 1000  # against rounding; wherever it stops, the policy is valid and its estimate is its own
_SHARED_STEPS = 10


@dataclass(frozen=True)
class Improvement:
    """Prices use the whole log's counts even in a part's model, so that its policy resembles the whole's."""

    caution: float
    min_count: int

    def __call__(self, sample: Sample, part: Part, before: PairPolicy | None) -> PairPolicy:
        if sample.split is None:
            return PairPolicy.of(sample.seen, self._by_state(sample, part.model))
        assert before is not None
        return self._by_parent(sample, sample.split, part, before) if self.caution else before

    def _rarity(self, seen: Outcomes, support: np.ndarray, eligible: np.ndarray) -> np.ndarray:
        """Each pair's price for a spread of 1."""
        visits = seen.by_state(seen.support).clip(min=1)
        # The best of many actions looks better by chance than the best of a few.
        crowding = self.caution * np.sqrt(np.log(seen.by_state(eligible).clip(min=_FEW)) / np.log(_FEW))
        gap = 1 / np.sqrt(support.clip(min=1)) - (1 / np.sqrt(visits))[seen.state]
        rarity: np.ndarray = crowding[seen.state] * gap
        return rarity

    def _eligible(self, seen: Outcomes) -> np.ndarray:
        eligible: np.ndarray = (seen.support > self.min_count - 0.5) & (seen.behaviour < 1)
        return eligible

    def _by_state(self, sample: Sample, model: Model) -> np.ndarray:
        """Each state's pair, or KEEP."""
        seen, support = model.seen, model.seen.support
        chain, v = model.logged
        eligible = self._eligible(seen) & (model.count > 0) & ~chain.holes[seen.state]
        if sample.weights is not None and self.caution:
            support = support * sample.weights.efficiency
            eligible &= sample.weights.missing < MOST_OUTSIDE
        rarity = self._rarity(seen, support, eligible)
        trust = model.trust if self.caution else np.ones(len(rarity))
        rough = bool(self.caution) and seen.size >= SWEPT
        choice, cost = np.full(seen.size, KEEP), np.zeros(len(rarity))
        for step in range(_MOST_STEPS):
            q, variance = model.look_ahead(v)
            margin = 1e-11 * max(abs(v).max(), abs(q).max())
            proposed = choice.copy()
            changes = propose(
                seen.state_indptr, q, variance, model.mix, model.count, trust, rarity, eligible,
                step < _REPRICINGS, margin, cost, proposed,
            )  # fmt: skip
            allowed = without_loops(model, proposed, choice) if changes else proposed
            eligible[proposed[(allowed != proposed) & (proposed != KEEP)]] = False
            if not changes or (rough and _settled(model, q, choice, allowed)):
                return allowed
            choice = allowed
            chain = model.chain(PairPolicy(PairPolicy.of(seen, choice).weights * trust), cost)
            v = model.values(chain, model.rough if rough else FINE, v)
        return choice

    def _by_parent(self, sample: Sample, split: Split, part: Part, before: PairPolicy) -> PairPolicy:
        """The cells of a state must share one action, so a greedy step can do harm. Each is tried first."""
        whole, seen, model = split.whole, sample.seen, part.model
        eligible = self._eligible(whole)
        count = np.bincount(split.pair, model.count, len(eligible))
        variance = np.bincount(split.pair, model.count * model.look_ahead(model.logged[1])[1], len(count))
        price = self._rarity(whole, whole.support, eligible) * np.sqrt(share(variance, count))

        def tried(choice: np.ndarray) -> tuple[float, np.ndarray, PolicyModel]:
            policy = PairPolicy.of(whole, choice)
            lifted, missing = sample.lifted(policy, copies=True)
            found = PolicyModel(model, lifted, part.start)
            worth = found.value - found.occupancy @ whole.by_state(policy.weights * price)[split.parent]
            outside = sample.outside(PolicyModel(sample.model, lifted, start), past, missing)
            return (-np.inf if outside > MOST_OUTSIDE / 2 else worth), choice, found

        # Where the data end is judged by the whole log, since a part may lack the rows that show it.
        start = part.start / part.start.sum()
        past = PolicyModel(sample.model, PairPolicy.of(seen), start)
        starts = np.full(whole.size, KEEP), whole.best(np.where(before.weights > 0, 0.0, -np.inf))
        worth, choice, found = max(map(tried, starts), key=lambda trial: trial[0])
        for _ in range(_SHARED_STEPS):
            visits = found.occupancy[seen.state] * (model.count > 0)
            lead = np.bincount(split.pair, visits * (found.q - model.mixed(found.q)[seen.state]), len(count))
            lead -= price * np.bincount(split.parent, found.occupancy, whole.size)[whole.state]
            proposed = whole.best(np.where(eligible & (count > 0) & (lead > 0), lead, -np.inf))
            lead = np.append(lead, 0.0)
            states = np.flatnonzero(proposed != choice)
            states = states[np.argsort(lead[choice[states]] - lead[proposed[states]])]
            while len(states):
                step = choice.copy()
                step[states] = proposed[states]
                if (trial := tried(step))[0] > worth:
                    worth, choice, found = trial
                    break
                states = states[: len(states) // 2]
            else:
                break
        return PairPolicy.of(whole, choice)


def _settled(model: Model, q: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a greedy step moved the values of its states by no more than their solving allows for."""
    changed = np.flatnonzero(before != after)
    keeping = model.mixed(q)[changed]
    old, new = (np.where(c[changed] == KEEP, keeping, q[c[changed]]) for c in (before, after))
    return bool(abs(new - old).sum() <= model.rough * model.spread / model.horizon * len(before))


def without_loops(model: Model, proposed: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Take back the changes that would keep an episode from ever ending, as noise can favour at γ = 1."""
    while model.gamma == 1 and model.seen.goes_on:
        looping = model.chain(PairPolicy.of(model.seen, proposed)).holes & (proposed != before)
        if not looping.any():
            break
        proposed = np.where(looping, before, proposed)
    return proposed
