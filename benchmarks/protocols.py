"""Undiscounted models as a model checker stores them: published ones from files, and generated ones."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

import tabrl


class Reachability(NamedTuple):
    """Maximise the chance of reaching `goal`, or with a `reward` for each pair, the total until then."""

    choices: np.ndarray  # the number of actions of each state
    P: sparse.csr_array  # a row for each pair
    goal: np.ndarray
    avoid: np.ndarray
    initial: int
    reward: np.ndarray | None = None
    reference: float | None = None  # the published value

    def mdp(self) -> tabrl.MDP:
        size = len(self.choices)
        state = np.arange(size).repeat(self.choices)
        action = np.arange(len(state)) - (self.choices.cumsum() - self.choices)[state]
        return tabrl.MDP.from_arrays(
            self.P,
            self.P @ self.goal.astype(float) if self.reward is None else self.reward,
            pairs=(state, action),
            terminal=self.goal | self.avoid,
            start=np.arange(size) == self.initial,
            gamma=1,
        )


def published(path: Path) -> Reachability:
    """A model of the Quantitative Verification Benchmark Set (Hartmanns and others, 2019; CC-BY 4.0)."""
    with np.load(path) as file:
        about = json.loads(str(file["about"]))
        assert about["maximise"]
        indptr = np.append(0, file["counts"].cumsum())
        shape = (len(indptr) - 1, len(file["choices"]))
        P = sparse.csr_array((file["probability"], file["column"], indptr), shape)
        reward = file["reward"] if about["kind"] == "reward" else None
        return Reachability(
            file["choices"], P, file["goal"], file["avoid"], int(file["initial"]), reward, about["reference"]
        )


def _explored(first: int, codes: int, moves) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """The states in order of a breadth-first search, their numbers of actions, and P.

    `moves(states)` lists for each action where it is legal, and its outcomes as (chance, next states).
    """
    index, levels, found = np.full(codes, -1, np.int32), [np.array([first])], 1
    index[first] = 0
    choices, counts, columns, chances = [], [], [], []
    while len(states := levels[-1]):
        actions = moves(states)
        width = max(len(outcomes) for _, outcomes in actions)
        chance = np.zeros((len(states), len(actions), width))
        target = np.zeros(chance.shape, np.int64)
        for action, (legal, outcomes) in enumerate(actions):
            for place, (p, after) in enumerate(outcomes):
                chance[:, action, place], target[:, action, place] = p * legal, after
        possible = chance > 0
        target, sizes = target[possible], possible.sum(axis=2)
        new, where = np.unique(target[index[target] < 0], return_index=True)
        levels.append(new[where.argsort()])
        index[levels[-1]] = found + np.arange(len(new))
        found += len(new)
        choices.append((sizes > 0).sum(axis=1))
        counts.append(sizes[sizes > 0])
        columns.append(index[target])
        chances.append(chance[possible])
    indptr = np.append(0, np.concatenate(counts).cumsum())
    P = sparse.csr_array((np.concatenate(chances), np.concatenate(columns), indptr), (len(indptr) - 1, found))
    P.sum_duplicates()
    return np.concatenate(levels), np.concatenate(choices), P


def shared_coin(processes: int, margin: int) -> Reachability:
    """Aspnes and Herlihy's shared coin: how likely can a scheduler make the processes disagree?

    Each tosses a coin, adds it to a shared counter and reads that, until it is `margin` × `processes` from 0.
    """
    toss, tails, heads, read, low, high = range(6)
    middle, barrier, unit = (margin + 1) * processes, margin * processes, 6**processes

    def phases(states):
        return [states // 6**process % 6 for process in range(processes)]

    def moves(states):
        counter, actions = states // unit - middle, []
        for process, phase in enumerate(phases(states)):
            verdict = np.select([counter <= -barrier, counter >= barrier], [low, high], toss)
            after = np.select([phase == toss, phase == read], [tails, verdict], read)
            moved = states + (after - phase) * 6**process + unit * ((phase == heads) * 1 - (phase == tails))
            split = 0.5 * (phase == toss)
            actions.append((phase < low, [(1 - split, moved), (split, moved + 6**process)]))
        return [*actions, (np.min(phases(states), axis=0) >= low, [(1.0, states)])]

    states, choices, P = _explored(middle * unit, (2 * middle + 1) * unit, moves)
    least, most = np.min(phases(states), axis=0), np.max(phases(states), axis=0)
    return Reachability(choices, P, (least == low) & (most == high), (least >= low) & (least == most), 0)


def shared_channel(stations: int, packets: int, window: int) -> Reachability:
    """Stations back off at random after a collision: how many ticks can a scheduler make them need?

    Each waits for its timer, and sends a packet for two ticks. The scheduler orders those that are ready, and
    may hold them back for a tick. Two that send at once collide, and each draws a new timer below `window`.
    """
    ready, late, sending, sent, collided = range(window, window + 5)  # below these, the ticks left to wait
    phases = window + 5
    radix = phases * (packets + 1)

    def parts(states):
        digits = np.array([states // radix**station % radix for station in range(stations)])
        return digits // phases, digits % phases

    def moves(states):
        left, phase = parts(states)
        weight = radix ** np.arange(stations)[:, None]
        on_air = (phase == sending) | (phase == sent)
        actions = []
        for own in range(stations):
            starts = (left[own] > 0) & ((phase[own] == ready) | (phase[own] == late))
            hit = ((collided - phase) * on_air * weight).sum(axis=0)
            after = states + hit + (np.where(hit > 0, collided, sending) - phase[own]) * weight[own]
            draws = [(1 / window, states + (wait - collided) * weight[own]) for wait in range(window)]
            actions += [(starts, [(1.0, after)]), (phase[own] == collided, draws)]
        ticked = np.select([phase == 0, phase < window, phase == sent], [ready, phase - 1, 0], phase + 1)
        change = (left > 0) * (ticked - phase - phases * (phase == sent))
        urgent = ((phase == late) | (phase == collided)).any(axis=0)
        return [*actions, (~urgent, [(1.0, states + (change * weight).sum(axis=0))])]

    first = sum(packets * phases * radix**station for station in range(stations))
    states, choices, P = _explored(first, radix**stations, moves)
    left, phase = parts(states)
    reward = np.zeros(P.shape[0])
    reward[choices.cumsum() - 1] = ~((phase == late) | (phase == collided)).any(axis=0)
    done = ~left.any(axis=0)
    return Reachability(choices, P, done, np.zeros_like(done), 0, reward)
