"""The one learning loop. Numba specialises it for each environment and tuple of learners."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.calls import RAISED, reraise
from tabrl.kernels.intrinsics import copy_bytes, each, seldom, u
from tabrl.kernels.jit import inline, kernel
from tabrl.kernels.learning.behaviours import NO_ACTION
from tabrl.kernels.learning.environments import GO_ON, TRUNCATED, begin, move
from tabrl.kernels.learning.learner import (
    STUCK,
    Learner,
    Moment,
    act,
    end_episode,
    foresee,
    observe,
    pause,
    resume,
)
from tabrl.kernels.learning.rules.protocol import looks_ahead
from tabrl.kernels.learning.schedules import Clock
from tabrl.kernels.learning.tracking import NoNotes, Notes, is_full, note
from tabrl.kernels.rng import STRIDE, draw

NO_MOVE = RAISED + 1  # a signal: a player has no action in the state reached. Its number is added to this
BETWEEN_EPISODES = -1

# Where a run stands. `state` may be BETWEEN_EPISODES, and `age` counts the steps of this episode.
PLACE = np.dtype([(name, "i8") for name in ("steps", "episodes", "truncations", "state", "age")])
# One player's running totals. A curve is these at each point, so thinning one loses nothing but detail.
TOTALS = np.dtype([("steps", "i8"), ("episodes", "i8"), ("banked", "f8"), ("earned", "f8"), ("errors", "f8")])


class RunPlan(NamedTuple):
    """The runs to make, one after another, and the points at which to note their totals."""

    keys: np.ndarray  # one for each run
    stops: np.ndarray  # (points, 2): a point is reached at this many steps or episodes, whichever is first
    totals: np.ndarray  # (runs, points, players) TOTALS
    progress: np.ndarray  # the run and the point that are under way
    resets: np.ndarray  # (target, source, bytes) of the copies that make everything new for the next run
    time_limit: int
    stable: int  # a run ends once no greedy action has changed for this many steps
    notes: Notes | NoNotes


@kernel
def run(
    environment: Any, learners: tuple[Learner, ...], places: np.ndarray, plan: RunPlan, budget: int
) -> int:
    """Go on for at most `budget` steps, since Ctrl-C waits for compiled code. Returns GO_ON or NO_MOVE."""
    place, progress = places[0], plan.progress
    while budget > 0 and progress[0] < len(plan.keys) and not is_full(plan.notes):
        # Step up to the next point, unless the budget or the wait for stability is over sooner.
        steps, episodes, before = plan.stops[progress[1], 0], plan.stops[progress[1], 1], place.steps
        until = min(steps, before + budget, _stable_at(learners, plan))
        signal = _advance(
            environment, learners, place, plan.keys[progress[0]], plan.time_limit, until, episodes
        )
        reraise(signal == RAISED)
        if signal >= NO_MOVE:
            return signal
        budget -= place.steps - before

        # Note the point. A run that has become stable passes all of its other points without a step.
        if place.steps >= min(steps, _stable_at(learners, plan)) or place.episodes >= episodes:
            each(_note, (learners,), (place, plan.totals[progress[0], progress[1]]))
            note(plan.notes, learners[0].table, learners[0].exits)
            progress[1] += 1

        # After its last point, hand the same arrays to the next run.
        if progress[1] == len(plan.stops):
            progress[0], progress[1] = progress[0] + 1, 0
            for copy in range(len(plan.resets) if progress[0] < len(plan.keys) else 0):
                copy_bytes(plan.resets[copy, 0], plan.resets[copy, 1], plan.resets[copy, 2])
    return GO_ON


@inline
def _advance(
    environment: Any,
    learners: tuple[Learner, ...],
    place: Any,
    key: np.uint64,
    time_limit: int,
    steps: int,
    episodes: int,
) -> int:
    # What changes on every step is held in variables, and so in registers, until the end.
    step, state, began, pending = (
        place.steps,
        place.state,
        place.steps - place.age,
        each(resume, (learners,), ()),
    )
    position, signal = key + u(step) * STRIDE, GO_ON
    while step < steps and place.episodes < episodes and signal < RAISED:
        # Start an episode, unless one is under way.
        word = draw(position)
        if state == BETWEEN_EPISODES:
            start, signal = begin(environment, word)
            if seldom(signal == RAISED):
                break
            state, began = start, step

        episode, endings, last = (
            place.episodes,
            place.episodes - place.truncations,
            min(steps, began + time_limit),
        )
        while step < last:
            # Each player whose turn it is chooses an action.
            moment = Moment(state, Clock(step, episode, endings, step - began), position, word)
            actions = each(act, (learners, pending), (environment, moment))
            signal = _first(actions, NO_ACTION)
            if seldom(signal != GO_ON):
                break

            # The environment answers. A negative successor means that the episode terminated.
            successor, payoff, signal = move(environment, state, actions, word)
            if seldom(signal == RAISED):
                break

            # Each player learns from its last move, if that is complete.
            word = draw(position + STRIDE)
            if len(learners) > 1:  # all of their rows then load at once
                each(foresee, (learners,), (environment, successor))
            is_last = (signal == TRUNCATED) | (step + 1 - began >= time_limit)
            pending = each(
                observe, (learners, pending, actions), (environment, moment, successor, payoff, is_last)
            )
            state, stuck = successor, _first(each(_next_action, (learners, pending), ()), STUCK)
            if seldom(stuck != GO_ON):
                signal = stuck
                break
            step, position = step + 1, position + STRIDE
            if state < 0 or signal == TRUNCATED:
                break

        # Close the episode, if it terminated or was truncated.
        if signal < RAISED and (state < 0 or signal == TRUNCATED or step - began >= time_limit):
            clock = Clock(step, episode, endings, step - began)
            pending = each(end_episode, (learners, pending), (environment, state, clock))
            place.episodes, place.truncations = episode + 1, place.truncations + (state >= 0)
            state, began = BETWEEN_EPISODES, step

    place.steps, place.state, place.age = step, state, step - began
    each(pause, (learners, pending), (environment, state, Clock(step, 0, 0, step - began)))
    return signal


@inline
def _first(actions: tuple[int, ...], missing: int) -> int:
    """NO_MOVE plus the first player whose action is `missing`, or GO_ON."""
    for player in range(len(actions)):
        if actions[player] == missing:
            return NO_MOVE + player
    return GO_ON


@inline
def _next_action(player: int, learner: Learner, pending: Any) -> int:
    return pending.next_action if looks_ahead(learner.rule) else NO_ACTION


@inline
def _stable_at(learners: tuple[Learner, ...], plan: RunPlan) -> int:
    return max(each(_last_change, (learners,), ())) + plan.stable


@inline
def _last_change(player: int, learner: Learner) -> int:
    return learner.table.watch[0].changed


@inline
def _note(player: int, learner: Learner, place: Any, totals: np.ndarray) -> int:
    noted, at = totals[player], learner.cursor[0]
    noted.steps, noted.episodes = place.steps, place.episodes
    noted.banked, noted.earned, noted.errors = at.banked, at.earned, at.errors
    return 0
