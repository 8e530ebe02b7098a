"""The one learning loop. Numba specialises it for each world, behaviour and rule that are put together."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.calls import RAISED, reraise
from tabrl.kernels.intrinsics import copy_bytes, seldom, u
from tabrl.kernels.jit import inline, kernel
from tabrl.kernels.learning.behaviours import NO_ACTION, choose, column
from tabrl.kernels.learning.environments import GO_ON, TRUNCATED, begin, move
from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.rules.protocol import Step, cut, looks_ahead, update
from tabrl.kernels.learning.schedules import Now, a_step_later
from tabrl.kernels.rng import STRIDE, draw

STUCK = RAISED + 1  # the behaviour has no action in the cursor's state
BETWEEN_EPISODES = -1

# Running totals. A curve is these at each point, so thinning one loses nothing but detail.
_TOTALS = [("steps", "i8"), ("episodes", "i8"), ("banked", "f8"), ("earned", "f8"), ("errors", "f8")]
TOTALS = np.dtype(_TOTALS)  # `banked` sums the finished episodes' rewards, and `earned` this one's
CURSOR = np.dtype([*_TOTALS, ("state", "i8"), ("action", "i8"), ("age", "i8"), ("truncations", "i8")])


class Course(NamedTuple):
    """The runs to make, one after another, and the points at which to note their totals."""

    keys: np.ndarray  # one for each run
    stops: np.ndarray  # (points, 2): a point is reached at this many steps or episodes, whichever is first
    totals: np.ndarray  # (runs, points) TOTALS
    position: np.ndarray  # the run and the point that are under way
    resets: np.ndarray  # (target, source, bytes) of the copies that make the learner new for the next run
    time_limit: int
    exits: np.ndarray  # where each pair last led, other than back to its state; empty if not wanted


@kernel
def run(
    world: Any, behaviour: Any, rule: Any, values: Values, cursors: np.ndarray, course: Course, budget: int
) -> int:
    """Go on for at most `budget` steps, since Ctrl-C waits for compiled code. Returns GO_ON or STUCK."""
    cursor, position = cursors[0], course.position
    while budget > 0 and position[0] < len(course.keys):
        steps, episodes = course.stops[position[1], 0], course.stops[position[1], 1]
        before = cursor.steps
        key = course.keys[position[0]]
        signal = _advance(
            world, behaviour, rule, values, cursor, course, key, min(steps, before + budget), episodes
        )
        reraise(signal == RAISED)
        if signal == STUCK:
            return STUCK
        budget -= cursor.steps - before
        if cursor.steps >= steps or cursor.episodes >= episodes:
            totals = course.totals[position[0], position[1]]
            totals.steps, totals.episodes, totals.errors = cursor.steps, cursor.episodes, cursor.errors
            totals.banked, totals.earned = cursor.banked, cursor.earned
            position[1] += 1
        if position[1] == len(course.stops):
            position[0], position[1] = position[0] + 1, 0
            for copy in range(len(course.resets) if position[0] < len(course.keys) else 0):
                copy_bytes(course.resets[copy, 0], course.resets[copy, 1], course.resets[copy, 2])
    return GO_ON


@inline
def _advance(
    world: Any,
    behaviour: Any,
    rule: Any,
    values: Values,
    cursor: Any,
    course: Course,
    key: np.uint64,
    steps: int,
    episodes: int,
) -> int:
    step, state, action, earned, errors = (
        cursor.steps,
        cursor.state,
        cursor.action,
        cursor.earned,
        cursor.errors,
    )
    began, position, signal = step - cursor.age, key + u(step) * STRIDE, GO_ON
    while step < steps and cursor.episodes < episodes and signal < RAISED:
        word = draw(position)
        if state == BETWEEN_EPISODES:
            start, _, signal = begin(world, word)
            if seldom(signal == RAISED):
                break
            state, action, began = start, NO_ACTION, step

        episode, endings, terminated = cursor.episodes, cursor.episodes - cursor.truncations, False
        last = min(steps, began + course.time_limit)
        while step < last:
            now = Now(step, episode, endings, step - began)
            if not looks_ahead(rule) or seldom(action == NO_ACTION):
                action = choose(behaviour, values, state, now, word)
                if seldom(action == NO_ACTION):
                    signal = STUCK
                    break
            successor, reward, signal = move(world, state, action, word)
            if seldom(signal == RAISED):
                break
            terminated, next_word, next_action = successor < 0, draw(position + STRIDE), NO_ACTION
            if looks_ahead(rule) and not terminated:
                next_action = choose(behaviour, values, successor, a_step_later(now), next_word)
                if seldom(next_action == NO_ACTION):
                    state, signal = successor, STUCK
                    break

            learned, ahead = column(behaviour, action), column(behaviour, next_action)
            transition = Step(state, learned, action, reward, successor, ahead, terminated, now, word)
            errors += update(rule, values, behaviour, transition)
            pair = u(state * values.width + learned)
            values.pairs[pair].visits += 1
            values.states[u(state)].visits += 1
            if seldom(len(course.exits) > 0) and successor != state:
                course.exits[pair] = successor
            state, action, word, earned = successor, next_action, next_word, earned + reward
            step, position = step + 1, position + STRIDE
            if terminated or signal == TRUNCATED:
                break

        if terminated or signal == TRUNCATED or step - began >= course.time_limit:
            if not terminated:
                now = Now(step - 1, episode, endings, step - began)
                errors += cut(rule, values, behaviour, state, column(behaviour, action), now)
                cursor.truncations += 1
            cursor.episodes += 1
            cursor.banked += earned
            state, earned, began = BETWEEN_EPISODES, 0.0, step

    cursor.steps, cursor.state, cursor.action, cursor.age = step, state, action, step - began
    cursor.earned, cursor.errors = earned, errors
    return signal


@kernel
def settle(behaviour: Any, rule: Any, values: Values, state: int, action: int, now: Now) -> None:
    """Let the rule use the steps of an episode that is still under way."""
    cut(rule, values, behaviour, state, column(behaviour, action), now)
