"""A game of the user's functions as a simulator for one player, with the others following policies."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tabrl.games.forms.callables import Function
from tabrl.games.forms.form import IDLE
from tabrl.games.forms.stepping import named
from tabrl.games.forms.steps import StepsForm
from tabrl.kernels.users.games import all_actions, movers_action
from tabrl.kernels.users.labels import index_of
from tabrl.problems.simulator.compilation import counts_of
from tabrl.problems.simulator.simulator import Simulator
from tabrl.problems.spaces.labels import Labels

PATIENCE = 1_000_000  # moves in a row by the others, or games that end before the player has moved


def simulator_against(
    form: StepsForm, weights: Sequence[np.ndarray | None], player: int, **about: Any
) -> Simulator:
    """`weights` holds each other player's (S, A) probabilities, with zeros where it has no answer."""
    players, step, reset, everyone = form.players, form.step, form.reset, form.movers is None
    cumulative = np.zeros((form.states.size, players, max(own.size for own in form.actions)))
    for seat, table in enumerate(weights):
        if table is not None:
            cumulative[:, seat, : table.shape[1]] = table
    cumulative = cumulative.cumsum(axis=2)
    movers = np.full(form.states.size, player, np.int32) if form.movers is None else form.movers
    state_index, action_index = (
        _finder(labels, form.compile) for labels in (form.states, form.actions[player])
    )
    actions_named = _namer(form, everyone)

    def move(state: Any, own: int, rng: np.random.Generator) -> Any:
        here, chosen = state_index(state), np.full(players, IDLE)
        for seat in range(players):
            if seat == player:
                chosen[seat] = own
            elif everyone or movers[here] == seat:
                total = cumulative[here, seat, -1]
                if total == 0:
                    raise ValueError("A policy has no action for a state that the game reached.")
                left, chosen[seat] = rng.random() * total, 0
                while cumulative[here, seat, chosen[seat]] <= left:
                    chosen[seat] += 1
        return step(state, actions_named(chosen), rng)

    def wait(state: Any, over: bool, rng: np.random.Generator) -> tuple[Any, float, bool]:
        """Let the others move until it is the player's turn."""
        earned = 0.0
        for _ in range(PATIENCE):
            if over or state_index(state) < 0 or movers[state_index(state)] == player:
                return state, earned, over
            state, rewards, ended = move(state, IDLE, rng)
            earned, over = earned + rewards[player], bool(ended)
        raise ValueError("The other players never give up the turn.")

    def step_against(state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, float, bool]:
        reached, rewards, ended = move(state, action_index(action), rng)
        reached, earned, over = wait(reached, bool(ended), rng)
        return reached, rewards[player] + earned, over

    def reset_against(rng: np.random.Generator) -> Any:
        for _ in range(PATIENCE):
            state, _earned, over = wait(reset(rng), False, rng)
            if not over:
                return state
        raise ValueError("The game always ends before this player has moved.")

    allowed = form.allowed(player)

    def legal(state: Any, action: Any) -> Any:
        return allowed[state_index(state), action_index(action)]  # type: ignore[index]

    return Simulator(
        step_against,
        reset_against,
        states=counts_of(form.states),
        actions=counts_of(form.actions[player]),
        legal=None if allowed is None else legal,
        compile=form.compile,
        **about,
    )


def _finder(labels: Labels, compile: bool) -> Function:
    counts = counts_of(labels)
    return (lambda label: index_of(label, counts)) if compile else labels.find


def _namer(form: StepsForm, everyone: bool) -> Function:
    counts, name = tuple(map(counts_of, form.actions)), all_actions if everyone else movers_action
    return (lambda chosen: name(chosen, counts)) if form.compile else partial(named, form, turns=not everyone)
