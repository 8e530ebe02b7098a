"""A learner acts, observes what followed, and ends an episode. It knows nothing of other learners.

Its transition runs from one of its own moves to its next, or to the end of the episode. That is a single
step, unless players take turns.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import seldom, u
from tabrl.kernels.jit import inline, kernel
from tabrl.kernels.learning.behaviours import NO_ACTION, choose, column
from tabrl.kernels.learning.environments import has_left, is_to_move, reveal, reward_of, takes_turns, view
from tabrl.kernels.learning.q_table import QTable, at_step, count_visit, fetch, pair_index
from tabrl.kernels.learning.rules.protocol import Transition, looks_ahead, on_truncation, update
from tabrl.kernels.learning.schedules import Clock, a_step_later
from tabrl.kernels.rng import PLAYER, STRIDE, draw

IDLE = -2  # the action of a player whose turn it is not
STUCK = -3  # as a next action: the behaviour had none


class Pending(NamedTuple):
    """What a learner carries from one step to the next. Between calls to the loop, it is in the cursor."""

    state: int
    action: int  # the move in `state` that is not yet learned from, or NO_ACTION
    reward: float  # since that move
    next_action: int  # chosen already, if the rule looks ahead; else NO_ACTION
    steps: int  # its own transitions in all, and
    age: int  # in this episode; the loop counts these only where they differ from the run's
    earned: float  # in this episode
    errors: float  # the summed sizes of all errors corrected


# `banked` sums the rewards of the finished episodes.
CURSOR = np.dtype([*Pending.__annotations__.items(), ("banked", float)])


class Learner(NamedTuple):
    table: QTable
    behaviour: Any
    rule: Any
    cursor: np.ndarray  # CURSOR
    exits: np.ndarray  # where each pair last led, other than back to its state; empty if not wanted
    allowed: np.ndarray  # (S, A): the legal actions, from which the table's own lists are made


class Moment(NamedTuple):
    """One step of the run, before anyone has moved."""

    state: int
    clock: Clock
    position: np.uint64  # in the random sequence
    word: np.uint64  # drawn there


@inline
def act(player: int, learner: Learner, pending: Pending, environment: Any, moment: Moment) -> int:
    """The player's action, IDLE, or NO_ACTION if it must move and cannot."""
    if not is_to_move(environment, moment.state, player):
        return IDLE
    if moment.clock.age == 0:
        reveal(environment, learner.table, learner.allowed, moment.state)
    if looks_ahead(learner.rule) and not seldom(pending.next_action == NO_ACTION):
        return pending.next_action
    state, clock = view(environment, moment.state, player), _own_clock(environment, pending, moment.clock)
    return choose(learner.behaviour, learner.table, state, clock, _own_word(player, moment))


@inline
def foresee(player: int, learner: Learner, environment: Any, successor: int) -> int:
    if successor >= 0 and is_to_move(environment, successor, player):
        fetch(learner.table, view(environment, successor, player))
    return 0


@inline
def observe(
    player: int,
    learner: Learner,
    pending: Pending,
    action: int,
    environment: Any,
    moment: Moment,
    successor: int,
    payoff: Any,
    is_last: bool,
) -> Pending:
    """Take in a step, and learn from the player's last move if that is now complete."""
    table, behaviour, rule = learner.table, learner.behaviour, learner.rule
    left = successor >= 0 and has_left(environment, successor, player)
    successor = ~successor if left else successor
    reward, terminated = reward_of(environment, payoff, player), successor < 0
    earned = pending.earned + reward
    if is_to_move(environment, moment.state, player):
        state = view(environment, moment.state, player)
    else:
        state, action, reward = pending.state, pending.action, pending.reward + reward
    if takes_turns(environment) and (
        action == NO_ACTION or not (terminated or is_to_move(environment, successor, player))
    ):
        return Pending(state, action, reward, NO_ACTION, pending.steps, pending.age, earned, pending.errors)

    clock, next_action = _own_clock(environment, pending, moment.clock), NO_ACTION
    next_state = successor if terminated else view(environment, successor, player)
    if not terminated:
        reveal(environment, table, learner.allowed, next_state)
    if looks_ahead(rule) and not terminated:
        next_word = draw(moment.position + STRIDE + u(player) * PLAYER)
        next_action = choose(behaviour, table, next_state, a_step_later(clock), next_word)
        if seldom(next_action == NO_ACTION):
            return Pending(0, NO_ACTION, 0.0, STUCK, pending.steps, pending.age, earned, pending.errors)

    learned, ahead = column(behaviour, action), column(behaviour, next_action)
    word = _own_word(player, moment)
    transition = Transition(
        state, learned, action, reward, next_state, ahead, terminated, is_last and not terminated, clock, word
    )
    errors = pending.errors + update(rule, at_step(table, moment.clock.step + 1), behaviour, transition)
    count_visit(table, state, learned)
    if seldom(len(learner.exits) > 0) and next_state != state:
        learner.exits[pair_index(table, state, learned)] = next_state
    if takes_turns(environment):
        return Pending(
            0, NO_ACTION, 0.0, next_action, pending.steps + 1, 0 if left else pending.age + 1, earned, errors
        )
    # What is passed on unchanged costs the loop no register.
    next_action = next_action if looks_ahead(rule) else pending.next_action
    return Pending(
        pending.state, pending.action, pending.reward, next_action, pending.steps, pending.age, earned, errors
    )


@inline
def end_episode(
    player: int, learner: Learner, pending: Pending, environment: Any, state: int, clock: Clock
) -> Pending:
    """Bank the episode's rewards. `state` is negative if it terminated, and otherwise where it was cut."""
    errors, own = pending.errors, _own_clock(environment, pending, clock)
    if state >= 0 and own.age > 0:
        if is_to_move(environment, state, player):
            state, action = view(environment, state, player), pending.next_action
        else:  # where its last move would have led is unknown, so its episode is cut just before that
            state, action = pending.state, pending.action
        last = Clock(own.step - 1, own.episode, own.endings, own.age)
        behaviour = learner.behaviour
        errors += on_truncation(
            learner.rule,
            at_step(learner.table, clock.step),
            behaviour,
            state,
            column(behaviour, action),
            last,
        )
    learner.cursor[0].banked += pending.earned
    return Pending(0, NO_ACTION, 0.0, NO_ACTION, pending.steps, 0, 0.0, errors)


@inline
def _own_clock(environment: Any, pending: Pending, clock: Clock) -> Clock:
    return (
        Clock(pending.steps, clock.episode, clock.endings, pending.age) if takes_turns(environment) else clock
    )


@inline
def _own_word(player: int, moment: Moment) -> np.uint64:
    """Each player has a random stream of its own. The first shares its word with the environment."""
    return draw(moment.position + u(player) * PLAYER) if player else moment.word


@inline
def resume(player: int, learner: Learner) -> Pending:
    at = learner.cursor[0]
    return Pending(at.state, at.action, at.reward, at.next_action, at.steps, at.age, at.earned, at.errors)


@inline
def pause(player: int, learner: Learner, pending: Pending, environment: Any, state: int, clock: Clock) -> int:
    at, own = learner.cursor[0], _own_clock(environment, pending, clock)
    at.state, at.action, at.reward = pending.state, pending.action, pending.reward
    at.next_action = pending.next_action
    at.steps, at.age, at.earned, at.errors = own.step, own.age, pending.earned, pending.errors
    if state >= 0 and is_to_move(environment, state, player):
        at.state = view(environment, state, player)
    return 0


@kernel
def settle(learner: Learner, clock: Clock) -> None:
    """Let the rule use the steps of an episode that is still under way."""
    at = learner.cursor[0]
    action = column(learner.behaviour, max(at.action, at.next_action, 0))
    on_truncation(learner.rule, learner.table, learner.behaviour, at.state, action, clock)
