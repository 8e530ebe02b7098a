"""What `fit` claims from logs that break its assumptions, and from those where the breach is harmless.

Run `python -m benchmarks.logs_assumptions [LOGS [WORD]]`. It times nothing.
Each family makes a log from a world of which the log shows only a part, and knows any policy's true gain.
"""

import re
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

import tabrl
from tabrl.errors import LabelError


def draw(rng, chances):
    """An index for each row of chances."""
    return (rng.random(len(chances))[:, None] > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def chances_in(result, state, otherwise):
    """The policy's chance of each action. Where it has no answer, the old behaviour goes on."""
    try:
        chances = result.policy.probabilities(state)
    except LabelError:
        return otherwise
    return [chances.get(action, 0.0) for action in range(len(otherwise))]


@dataclass
class World:
    """A Markov model over hidden states, of which the log shows `shown`."""

    moves: np.ndarray  # (H, A, H)
    reward: np.ndarray  # (H, A)
    behaviour: np.ndarray  # (H, A)
    start: np.ndarray
    shown: np.ndarray
    gamma: float
    steps: int
    noise: float = 1.0
    ends: str = "cutoff"

    def value(self, policy):
        chain, paid = np.einsum("ha,hak->hk", policy, self.moves), (policy * self.reward).sum(axis=1)
        if self.ends == "cutoff":
            return self.start @ np.linalg.solve(np.eye(len(paid)) - self.gamma * chain, paid)
        v = np.zeros(len(paid))
        for _ in range(self.steps):
            v = paid + self.gamma * chain @ v
        return self.start @ v

    def trial(self, rng, episodes, *, bins=None, propensity=False, trend=0.0):
        hidden, rows = rng.choice(len(self.start), episodes, p=self.start), []
        for step in range(self.steps):
            action = draw(rng, self.behaviour[hidden])
            reward = self.reward[hidden, action] + self.noise * rng.normal(size=episodes)
            reward += trend * np.linspace(-1, 1, episodes)
            columns = {"episode": np.arange(episodes), "state": self.shown[hidden], "action": action}
            columns |= {"time": np.arange(episodes) + step, "p": self.behaviour[hidden, action]}
            rows.append(pl.DataFrame(columns | {"reward": reward}))
            hidden = draw(rng, self.moves[hidden, action])
        options = {"bins": {"state": bins}} if bins else {"propensity": "p"} if propensity else {}
        log = read(pl.concat(rows), state="state", episode="episode", time="time", ends=self.ends, **options)

        def gain(result):
            states = [bin_label(log, value) if bins else value for value in self.shown.tolist()]
            policy = np.array(list(map(partial(chances_in, result), states, self.behaviour)))
            return self.value(policy) - self.value(self.behaviour)

        return log, self.gamma, gain


def bin_label(log, value):
    return next((label for label in log.states if value < float(label[:-1].split(",")[1])), None)


def read(frame, ends="terminal", **columns):
    return tabrl.read_log(frame, action="action", reward="reward", ends=ends, **columns)


def machine(replaced_from=6, price=40, noise=0.0, ages=120):
    """Keeping a machine (action 0) costs its age. From some age on, it is replaced half the time."""
    age, moves = np.arange(ages), np.zeros((ages, 2, ages))
    moves[age, 0, np.minimum(age + 1, ages - 1)] = moves[:, 1, 0] = 1
    replaced = 0.5 * (age >= replaced_from)
    reward = np.column_stack([-age, np.full(ages, -price)])
    return World(
        moves, reward, np.column_stack([1 - replaced, replaced]), 1.0 * (age == 0), age, 0.95, 50, noise
    )


def wear(levels=300):
    """Wear grows by a few units a step, and costs more and more. Repairs happen at random."""
    level, moves = np.arange(levels), np.zeros((levels, 2, levels))
    for more in range(5):
        moves[level, 0, np.minimum(level + more, levels - 1)] += 0.2
    moves[:, 1, 0] = 1
    reward = np.column_stack([-((level / 30) ** 2), np.full(levels, -20)])
    return World(moves, reward, np.tile([0.85, 0.15], (levels, 1)), 1.0 * (level == 0), level, 0.95, 60)


def tank(levels=60):
    """A level that wanders. Action 1 pays where it is high, and action 0 where it is low."""
    level, moves = np.arange(levels), np.zeros((levels, 2, levels))
    for move in range(-8, 9):
        moves[level, :, (level + move).clip(0, levels - 1)] += 1 / 17
    reward = np.column_stack([np.zeros(levels), (level - 30) / 60]) + level[:, None] / 60
    return World(moves, reward, np.full((levels, 2), 0.5), np.full(levels, 1 / levels), level, 0.9, 20)


def discounts(harm=0.5, lift=0.3):
    """A discount (action 1) lifts today's sales and harms tomorrow's. The log shows only a weekday."""
    moves = np.zeros((6, 2, 6))
    for hidden in range(6):
        moves[hidden, [0, 1], 2 * ((hidden // 2 + 1) % 3) + np.arange(2)] = 1
    reward = 1 + lift * np.arange(2) - harm * (np.arange(6) % 2)[:, None]
    return World(moves, reward, np.full((6, 2), 0.5), np.eye(6)[0], np.arange(6) // 2, 0.9, 20)


def customers(usual=(0.5, 0.5), effect=0.0, steps=10):
    """Customers are of two hidden kinds for good, and one spends more. The log shows a mood that flips."""
    kind, moves = np.arange(4) // 2, np.zeros((4, 2, 4))
    moves[:, :, :] = 0.5 * (kind[:, None] == kind)[:, None, :]
    treated = np.array(usual)[kind]
    reward = kind[:, None] + 0.5 * (np.arange(4) % 2)[:, None] + effect * np.arange(2)
    behaviour, ends = np.column_stack([1 - treated, treated]), "cutoff" if steps > 1 else "terminal"
    return World(moves, reward, behaviour, np.full(4, 0.25), np.arange(4) % 2, 0.9, steps, ends=ends)


def drift(rng, rows, *, shift=0.3, trend=0.5, effect=0.0, states=1):
    """Rewards rise over time, and so may the share of action 1. Every other state prefers action 0."""
    time, state = np.linspace(-1, 1, rows), rng.integers(states, size=rows)
    action, lead = 1 * (rng.random(rows) < 0.5 + shift * time), effect * (-1.0) ** np.arange(states)
    reward = trend * time + lead[state] * action + rng.normal(size=rows)
    log = read({"time": time, "state": state, "action": action, "reward": reward}, state="state", time="time")
    return (
        log,
        1.0,
        lambda result: np.mean([chances_in(result, s, [0.5, 0.5])[1] - 0.5 for s in range(states)] * lead),
    )


def stores(rng, count, *, rows, episodes):
    """Each store has a level of its own, and always takes the same action. Neither action is better."""
    store = np.arange(count).repeat(rows)
    action, level = rng.permutation(count) % 2, rng.normal(size=count)
    frame = {"store": store, "action": action[store], "reward": level[store] + rng.normal(size=len(store))}
    if episodes:
        return read(frame, "cutoff", episode="store"), 0.9, lambda result: 0.0
    return read(frame, cluster="store"), 1.0, lambda result: 0.0


def two_step(rng, people, *, trials=200, memory=1.0, shared=False):
    """The task of Daw and others (2011): four chances of a reward drift, and people stay with what pays."""
    chance, rows, who = rng.uniform(0.25, 0.75, (1 if shared else people, 2, 2)), [], np.arange(people)
    q, mean = np.full((people, 3, 2), 0.5), np.zeros((2, 2))
    for trial in range(trials):
        first = 1 * (rng.logistic(size=people) < 4 * (q[:, 0, 1] - q[:, 0, 0]))
        room = np.where(rng.random(people) < 0.7, first, 1 - first)
        second = 1 * (rng.logistic(size=people) < 4 * (q[who, room + 1, 1] - q[who, room + 1, 0]))
        paid = 1.0 * (rng.random(people) < chance[who % len(chance), room, second])
        for stage, (state, action) in enumerate([(0 * who, first), (room + 1, second)]):
            q[who, state, action] += memory * (paid - q[who, state, action])
            rows.append([who * trials + trial, 0 * who + 2 * trial + stage, state, action, paid * stage])
        mean += chance.mean(axis=0) / trials
        chance = 0.75 - abs(0.5 - abs(chance + 0.025 * rng.normal(size=chance.shape) - 0.25))
    frame = dict(zip(("episode", "time", "state", "action", "reward"), np.hstack(rows), strict=True))

    def gain(result):
        policy = np.array([chances_in(result, state, [0.5, 0.5]) for state in range(3)])
        return (
            policy[0] @ [[0.7, 0.3], [0.3, 0.7]] @ (policy[1:] * mean).sum(axis=1)
            - 2 * frame["reward"].mean()
        )

    return read(frame, state="state", episode="episode", time="time"), 1.0, gain


HARMFUL = {
    "coarse bins: ageing machines": (partial(machine().trial, bins=4), (100,)),
    "coarse bins: wear, with noise": (partial(wear().trial, bins=3), (30, 300)),
    "drift": (drift, (400, 5_000)),
    "drift, 300 states with gains": (partial(drift, effect=0.5, trend=1.5, states=300), (12_000,)),
    "hidden segment: one step": (
        partial(customers((0.2, 0.8), -0.1, 1).trial, propensity=True),
        (300, 5_000),
    ),
    "hidden segment: ten steps": (partial(customers((0.2, 0.8), -0.1).trial, propensity=True), (300,)),
    "hidden segment, without propensities": (customers((0.2, 0.8), -0.1, 20).trial, (200, 1_000)),
    "dependent rows: stores as episodes": (partial(stores, rows=250, episodes=True), (12,)),
    "dependent rows: stores as clusters": (partial(stores, rows=100, episodes=False), (8, 30)),
    "memory: discounts": (discounts().trial, (25, 100, 1_000)),
    "memory: two-step task": (two_step, (3, 20)),
    "memory: two-step task, slow learners": (partial(two_step, memory=0.3), (3,)),
    "memory: two-step task, shared drift": (partial(two_step, memory=0.3, shared=True), (20,)),
}
HARMLESS = {
    "trend, one step": (partial(drift, shift=0.0, trend=1.0, effect=0.2), (1_500, 5_000)),
    "trend, many steps": (partial(discounts(harm=0.0).trial, trend=1.0), (40, 200)),
    "fine bins": (partial(tank().trial, bins=10), (200, 1_000)),
    "omitted column, one step": (customers(effect=0.2, steps=1).trial, (1_500, 5_000)),
    "omitted column, ten steps": (customers(effect=0.2).trial, (150, 500)),
}


def trials(family, size, repeats):
    """Shares of logs. A claim is an interval for the gain that lies above 0."""
    rows = []
    for seed in range(repeats):
        log, gamma, true_gain = family(np.random.default_rng(seed), size)
        result = tabrl.fit(log, gamma=gamma, seed=seed)
        true, gain = true_gain(result), result.gain
        rows.append(
            {
                "claims": gain.low > 0,
                "claims too much": gain.low > max(true, 0),
                "no estimate": np.isnan(gain.value),
                "covers gain": gain.low <= true <= gain.high,
                "true gain": true,
                "width": gain.high - gain.low,
            }
        )
    return means(rows)


def means(rows):
    columns = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    return {
        name: np.nan if np.isnan(column).all() else np.nanmean(column) for name, column in columns.items()
    }


def with_columns(rng, frame, count, lasting=None):
    """With more columns of 2 to 4 values that bear on nothing. Every other one may last an episode."""
    for place in range(count):
        values = rng.integers(2 + place % 3, size=frame.height)
        frame = frame.with_columns(
            pl.Series(f"x{place}", values[frame[lasting]] if lasting and place % 2 else values)
        )
    return frame


def single_decisions(rng, rows, extra, sizes, chances):
    """Actions at random. `chances` gives each case's chance of a sale under each action."""

    def cases(count):
        columns = {f"c{place}": rng.integers(size, size=count) for place, size in enumerate(sizes)}
        return pl.DataFrame(columns), chances(*columns.values())

    (frame, chance), (new, truth) = cases(rows), cases(20_000)
    action = rng.integers(chance.shape[1], size=rows)
    sold = rng.random(rows) < chance[np.arange(rows), action]
    frame, new = with_columns(rng, frame, extra), with_columns(rng, new, extra)
    log = read(frame.with_columns(action=action, reward=sold), state=frame.columns)

    def gain(result):
        answers = result.recommend(new).fill_null(0).with_columns(pl.col("changed").fill_null(False))
        lead = truth[np.arange(len(truth)), answers["recommended"]] - truth.mean(axis=1)
        return (lead * answers["changed"].to_numpy()).mean()

    return log, 1.0, gain


def mailing(*columns):
    """No e-mail, or one of two. Seven columns bear on who visits, and one on how well the second does."""
    level = sum(0.03 * column / column.max() for column in columns)
    return level[:, None] + [0.0, 0.077, 0.03] + np.outer(columns[2], [0, 0, 0.03])


def offers(segment):
    return 0.2 + 0.1 * (segment[:, None] % 3 == np.arange(3))


def matching(one, other):
    """Neither column says anything by itself."""
    return 0.2 + 0.1 * ((one + other)[:, None] % 2 == np.arange(2))


def airline(rng, episodes, extra):
    model = tabrl.make("airline")
    frame = tabrl.record(model, episodes=episodes, seed=int(rng.integers(2**31))).to_frame()
    own = frame.columns[:2]
    frame = with_columns(rng, frame, extra, "episode")
    others = frame.select(pl.col("^x.*$"))
    log = read(frame, state=own + others.columns, episode="episode")

    def gain(result):
        def policy(state):
            try:
                return result.policy.probabilities((*state, *rest))
            except LabelError:
                return dict.fromkeys(model.actions, 1 / model.actions.size)

        rest = others.row(0) if extra else ()
        return tabrl.evaluate(model, policy).value - tabrl.evaluate(model, "uniform").value

    return log, 1.0, gain


COLUMNS = {
    "mailing": (partial(single_decisions, sizes=(12, 7, 2, 2, 3, 2, 3), chances=mailing), 64_000),
    "offers for six segments": (partial(single_decisions, sizes=(6,), chances=offers), 20_000),
    "two columns that matter together": (partial(single_decisions, sizes=(2, 2), chances=matching), 20_000),
    "airline": (airline, 2_000),
}


def column_trials(family, size, repeats):
    """Means, without and with ten irrelevant columns. What is claimed is the low end of the interval."""
    rows = [{} for _ in range(repeats)]
    for seed, row in enumerate(rows):
        for extra, words in ((0, ""), (10, ", with ten more")):
            log, gamma, true_gain = family(np.random.default_rng(seed), size, extra)
            result = tabrl.fit(log, gamma=gamma, seed=seed)
            true = true_gain(result)
            row |= {f"won{words}": true, f"claimed{words}": np.nan_to_num(result.gain.low).clip(min=0)}
        row["claims too much"] = result.gain.low > true
    return means(rows)


def table(rows, digits=".2f"):
    for number, (name, size, figures) in enumerate(rows):
        if number == 0:
            print(f"| family | size | {' | '.join(figures)} |\n{'|---' * (len(figures) + 2)}|")
        print(
            f"| {name} | {size:,} | {' | '.join(f'{figure:{digits}}' for figure in figures.values())} |",
            flush=True,
        )
    print()


def main(repeats=100, word=""):
    for families in (HARMFUL, HARMLESS):
        table(
            (name, size, trials(family, size, int(repeats)))
            for name, (family, sizes) in families.items()
            for size in sizes
            if re.search(word, name)
        )
    table(
        (
            (name, size, column_trials(family, size, max(int(repeats) // 5, 1)))
            for name, (family, size) in COLUMNS.items()
            if re.search(word, name)
        ),
        ".3g",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
