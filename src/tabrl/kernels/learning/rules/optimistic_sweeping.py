"""The default agent's rule: prioritized sweeping on the counted model, with optimism.

Each state has two values. The plain one, V, is what the counts alone suggest. The hopeful one, U, is the best
of the table's, on which the agent acts, and includes the bonuses of `optimism`. A step's target is
r + γ U(s′), unless the episode was truncated there: it is then r + γ V(s′), since nothing can be found out in
a state where one is not let act. So hope fades with the share of the attempts on it that ran out of time.

Changes travel by the small backups of van Seijen and Sutton. Each time the steps have grown by a fifth, a
review sets the optimism anew. All work is on the states met, so the table's length does not matter.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import seldom, signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.q_table import (
    QTable,
    assign,
    assign_unranked,
    legal_action,
    legal_count,
    max_value,
    pair_index,
    q_value,
    rank,
    set_last_change,
)
from tabrl.kernels.learning.rules.counts import ENDING, Counts, count
from tabrl.kernels.learning.rules.optimism import Survey, set_hope, set_horizon, share_and_bonus
from tabrl.kernels.learning.rules.protocol import Transition
from tabrl.kernels.learning.rules.queue import Queue, clear, pop, promote

REVIEW_GROWTH = 1.2
FREE_REVIEW = 10_000  # pairs; each further one puts the next review off by two steps, which bounds their cost
FEW = 8  # tries, below which a pair's scatter is measured afresh at each
# Pair updates for each real step. Early steps tell most, and late ones must be cheap.
EARLY_PLANNING, EARLY_STEPS, STEADY_PLANNING = 150, 20_000, 2

# A pair's sums of targets at the successors' `hopeful` and `plain` values, the `squares` of the plain ones'
# deviations, and the `noise` among those that is the rewards' own. `stays` are tries that changed nothing.
SUMS = np.dtype(
    [(name, "f8") for name in ("tries", "hopeful", "plain", "share", "squares", "noise", "stays")]
)
# A state's values as the pairs that lead to it know them, and its best action without optimism.
TOLD = np.dtype([("hopeful", "f8"), ("plain", "f8"), ("choice", "u4"), ("met", "?")], align=True)
PROGRESS = np.dtype(
    [
        ("lowest", "f8"),  # reward
        ("highest", "f8"),
        ("credit", "f8"),  # pair updates that may still be made
        ("review", "f8"),  # the step at which the next is due
        ("met", "i8"),  # states
        ("changed", "i8"),  # the step at which a state's `choice` last changed
    ]
)


class OptimisticRule(NamedTuple):
    gamma: float
    model: Counts
    sums: np.ndarray  # SUMS
    told: np.ndarray  # TOLD
    met: np.ndarray  # the states, in the order met
    queue: Queue
    outlook: np.ndarray  # OUTLOOK
    progress: np.ndarray  # PROGRESS

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        outlook, progress, now = self.outlook[0], self.progress[0], step.clock.step
        for state in (step.state, step.state if step.terminated else step.next_state):
            if seldom(not self.told[u(state)].met):
                _meet(self, table, state)
        error = _absorb(self, table, step)

        progress.lowest = min(progress.lowest, step.reward) if now else step.reward
        progress.highest = max(progress.highest, step.reward) if now else step.reward
        if seldom((now >= progress.review) | (progress.highest - progress.lowest > 1.5 * outlook.spread)):
            _review(self, table, now)
        else:
            pair = pair_index(table, step.state, step.action)
            if seldom(self.sums[pair].tries < FEW):
                _recount(self, pair)
            _set(self, table, step.state, step.action, _weigh(outlook, self.sums[pair]))

        earned = STEADY_PLANNING + EARLY_PLANNING / (1 + now * (1 / EARLY_STEPS)) ** 2
        progress.credit = min(progress.credit + earned, 100 * earned)
        while self.queue.size[0] and progress.credit > 0:
            _pass_on(self, table, pop(self.queue), now)
        set_last_change(table, progress.changed)  # hope moves on for ever; the policy settles
        return error


@inline
def _meet(rule: OptimisticRule, table: QTable, state: int) -> None:
    outlook, progress, told = rule.outlook[0], rule.progress[0], rule.told[u(state)]
    rule.met[min(progress.met, len(rule.met) - 1)] = state
    progress.met = min(progress.met + 1, len(rule.met))
    told.hopeful, told.plain, told.met = outlook.hope, outlook.unknown, True
    for action in range(table.width):
        assign_unranked(table, state, action, outlook.hope)
    rank(table, state)


@inline
def _absorb(rule: OptimisticRule, table: QTable, step: Transition) -> float:
    """Count a step, and return how far its plain target lay from the mean of the earlier ones."""
    sums, link = rule.sums[pair_index(table, step.state, step.action)], count(rule.model, table, step)
    edge, hopeful, plain = rule.model.pool.entries[u(link - 1)], step.reward, step.reward
    if not step.terminated:
        told, gamma = rule.told[u(step.next_state)], rule.outlook[0].gamma
        hopeful += gamma * (told.plain if step.truncated else told.hopeful)
        plain += gamma * told.plain
    # Welford's updates, which stay exact where values lie far from 0.
    error = plain - sums.plain / max(sums.tries, 1.0)
    sums.squares += error * error * sums.tries / (sums.tries + 1)
    sums.noise += (step.reward * edge.count - edge.rewards) ** 2 / max(edge.count * (edge.count - 1), 1.0)
    sums.tries += 1
    sums.stays += step.next_state == step.state
    sums.hopeful += hopeful
    sums.plain += plain
    return abs(error)


@inline
def _pass_on(rule: OptimisticRule, table: QTable, state: int, now: int) -> None:
    """Tell the pairs that lead to a state of its new values."""
    told, gamma = rule.told[u(state)], rule.outlook[0].gamma
    values = max_value(table, state), _plain_value(rule, table, state, now)
    hopeful, plain = gamma * (values[0] - told.hopeful), gamma * (values[1] - told.plain)
    told.hopeful, told.plain = values
    link = signed(rule.model.causes[u(state)])
    while link:
        edge = rule.model.pool.entries[u(link - 1)]
        source, action = signed(edge.state), signed(edge.action)
        sums = rule.sums[pair_index(table, source, action)]
        change = edge.count * hopeful + edge.truncated * (plain - hopeful)
        sums.hopeful += change
        sums.plain += edge.count * plain
        _set(rule, table, source, action, q_value(table, source, action) + change * sums.share)
        rule.progress[0].credit -= 1
        link = signed(edge.next_cause)


@inline
def _set(rule: OptimisticRule, table: QTable, state: int, action: int, value: float) -> None:
    assign(table, state, action, value)
    _notice(rule, table, state)


@inline
def _notice(rule: OptimisticRule, table: QTable, state: int) -> None:
    change = abs(max_value(table, state) - rule.told[u(state)].hopeful)
    if change > rule.outlook[0].threshold:
        promote(rule.queue, state, change)


@inline
def _weigh(outlook: Any, sums: Any) -> float:
    """A tried pair's hopeful value."""
    sums.share, bonus = share_and_bonus(outlook, sums.tries, sums.stays, sums.squares)
    return sums.hopeful * sums.share + bonus


@inline
def _plain_value(rule: OptimisticRule, table: QTable, state: int, now: int) -> float:
    """The best mean among the actions tried. Notes when one overtakes the state's choice."""
    told, place, choice, best, held = rule.told[u(state)], 0, 0, -np.inf, -np.inf
    while place < legal_count(table, state):
        action = legal_action(table, state, place)
        sums, place = rule.sums[pair_index(table, state, action)], place + 1
        mean = sums.plain / sums.tries if sums.tries else -np.inf
        held = mean if action == told.choice else held
        choice, best = action if mean > best else choice, max(best, mean)
    if seldom(best > held + rule.outlook[0].threshold):
        told.choice, rule.progress[0].changed = choice, now + 1
    return best if best > -np.inf else rule.outlook[0].unknown


@inline
def _recount(rule: OptimisticRule, pair: int) -> None:
    """Add up a tried pair's sums afresh from its outcomes."""
    sums, gamma, link = rule.sums[pair], rule.outlook[0].gamma, signed(rule.model.outcomes[pair])
    sums.tries = sums.hopeful = sums.plain = sums.stays = 0.0
    sums.squares = sums.noise
    while link:
        edge = rule.model.pool.entries[u(link - 1)]
        plain, extra = edge.rewards, 0.0
        if edge.successor != ENDING:
            told = rule.told[u(edge.successor)]
            plain += gamma * edge.count * told.plain
            extra = gamma * (edge.count - edge.truncated) * (told.hopeful - told.plain)
        gap = plain / edge.count - sums.plain / max(sums.tries, 1.0)
        sums.squares += gap * gap * sums.tries * edge.count / (sums.tries + edge.count)
        sums.tries += edge.count
        sums.stays += edge.count * (edge.successor == edge.state)
        sums.hopeful += plain + extra
        sums.plain += plain
        link = signed(edge.next_outcome)


@inline
def _survey(rule: OptimisticRule) -> Survey:
    steps = endings = rewards = sizes = pairs = 0.0
    for place in range(rule.model.pool.used[0]):
        edge = rule.model.pool.entries[place]
        steps, rewards, sizes = steps + edge.count, rewards + edge.rewards, sizes + abs(edge.rewards)
        endings, pairs = endings + edge.count * (edge.successor == ENDING), pairs + (edge.next_outcome == 0)
    return Survey(steps, endings, rewards, sizes, max(pairs, 1.0), float(rule.model.pool.used[0]))


@inline
def _review(rule: OptimisticRule, table: QTable, now: int) -> None:
    """Set the optimism from all that has been seen, and value every state met by it.

    Hopeful values start again from the plain ones. They rise to their level in one wave, whereas hope that is
    out of date would go round every loop, and fade only as fast as the discount.
    """
    outlook, progress, seen = rule.outlook[0], rule.progress[0], _survey(rule)
    met = rule.met[: progress.met]
    set_horizon(outlook, seen, rule.gamma)
    low, high = (0.0, 0.0) if seen.endings else (np.inf, -np.inf)
    for state in met:
        told = rule.told[state]
        told.hopeful = told.plain = value = _plain_value(rule, table, signed(state), now)
        if rule.sums[pair_index(table, state, told.choice)].tries:
            low, high = min(low, value), max(high, value)
    low, high = (low, high) if low <= high else (0.0, 0.0)

    variances = retried = 0.0
    for state in met:
        for action in range(table.width):
            pair = pair_index(table, state, action)
            if rule.model.outcomes[pair]:
                _recount(rule, pair)
                variances += rule.sums[pair].squares / rule.sums[pair].tries
                retried += 1 - 1 / rule.sums[pair].tries
    outlook.variance = variances / retried if retried else 0.0
    spread = max(high - low, progress.highest - progress.lowest) or abs(progress.highest)
    set_hope(outlook, seen, low, high, spread, retried)

    clear(rule.queue)
    for state in met:
        for action in range(table.width):
            sums = rule.sums[pair_index(table, state, action)]
            assign_unranked(table, state, action, _weigh(outlook, sums) if sums.tries else outlook.hope)
        rank(table, signed(state))
        _notice(rule, table, signed(state))
    progress.review = max(REVIEW_GROWTH * now + 1, now + 2.0 * (len(met) * table.width - FREE_REVIEW))
