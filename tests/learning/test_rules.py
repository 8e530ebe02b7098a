"""Each rule against a plain version of its textbook form, step by step, and against sums done by hand."""

import math
from itertools import pairwise

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import Scripted, chain, noisy

import tabrl

GAMMA, ALPHA, START = 0.9, 0.25, 0.5
COMMON = {"alpha": ALPHA, "epsilon": 0.3, "initial": START}


def episodes_of(record):
    episode = []
    for step in record:
        episode.append(step)
        if step[4] or step[5]:
            yield episode
            episode = []
    if episode:
        yield episode


def epsilon_greedy(row, epsilon=0.3):
    best = row == row.max()
    return epsilon / len(row) + (1 - epsilon) * best / best.sum()


def one_step(ahead):
    def replay(q, record, steps):
        for (s, a, r, s2, done, _), following in pairwise(record[: steps + 1]):
            q[s, a] += ALPHA * (r + (0 if done else GAMMA * ahead(q[s2], following[1])) - q[s, a])

    return replay


def monte_carlo(first_only):
    def replay(q, record, steps):
        for episode in episodes_of(record[:steps]):
            *_, last, done, _ = episode[-1]
            total = 0 if done else epsilon_greedy(q[last]) @ q[last]
            pairs = [step[:2] for step in episode]
            for t in reversed(range(len(episode))):
                total = episode[t][2] + GAMMA * total
                if not first_only or pairs[t] not in pairs[:t]:
                    q[pairs[t]] += ALPHA * (total - q[pairs[t]])

    return replay


def n_step(n):
    def replay(q, record, steps):
        begun = 0
        for episode in episodes_of(record[:steps]):
            for t, (s, a, *_) in enumerate(episode):
                window = episode[t : t + n]
                target = sum(GAMMA**k * step[2] for k, step in enumerate(window))
                if not window[-1][4]:
                    reached = window[-1][3], record[begun + t + len(window)][1]
                    late = t + n > len(episode)  # at a cut, the remaining updates share one estimate
                    if not late or t == max(0, len(episode) - n + 1):
                        tail = q[reached]
                    target += GAMMA ** len(window) * tail
                q[s, a] += ALPHA * (target - q[s, a])
            begun += len(episode)

    return replay


def traced(lam, accumulate, greedy):
    def replay(q, record, steps):
        traces = np.zeros_like(q)
        for (s, a, r, s2, done, cut), following in pairwise(record[: steps + 1]):
            a2 = following[1]
            traces *= not (greedy and q[s, a] < q[s].max())
            error = r + (0 if done else GAMMA * (q[s2].max() if greedy else q[s2, a2])) - q[s, a]
            traces[s, a] = traces[s, a] + 1 if accumulate else 1
            q += ALPHA * error * traces
            traces *= 0 if done or cut else GAMMA * lam

    return replay


def weighted(q, record, steps):
    weights = np.zeros_like(q)
    for episode in episodes_of(record[:steps]):
        chances = [epsilon_greedy(q[s])[a] for s, a, *_ in episode]
        total, weight = 0 if episode[-1][4] else q[episode[-1][3]].max(), 1
        for (s, a, r, *_), chance in zip(episode[::-1], chances[::-1], strict=True):
            total = r + GAMMA * total
            weights[s, a] += weight
            q[s, a] += weight / weights[s, a] * (total - q[s, a])
            if a != q[s].argmax():
                break
            weight /= chance


def differential(q, record, steps):
    average = 0
    for t, (s, a, r, s2, done, _) in enumerate(record[:steps]):
        if not done or t + 1 < steps:
            error = r - average + q[0 if done else s2].max() - q[s, a]
            q[s, a] += ALPHA * error
            average += 0.5 * ALPHA * error


# Rules that need the next action cannot be checked across a truncation, where it is drawn but never taken.
CONTROL = [
    (tabrl.QLearning(**COMMON), one_step(lambda row, _: row.max()), 0.1),
    (tabrl.Sarsa(**COMMON), one_step(lambda row, action: row[action]), 0),
    (tabrl.ExpectedSarsa(**COMMON), one_step(lambda row, _: epsilon_greedy(row) @ row), 0.1),
    (tabrl.MonteCarlo(**COMMON), monte_carlo(first_only=True), 0.1),
    (tabrl.MonteCarlo(visits="every", **COMMON), monte_carlo(first_only=False), 0.1),
    (tabrl.NStepSarsa(n=3, **COMMON), n_step(3), 0),
    (tabrl.SarsaLambda(lam=0.8, **COMMON), traced(0.8, accumulate=False, greedy=False), 0),
    (
        tabrl.SarsaLambda(lam=0.8, traces="accumulating", **COMMON),
        traced(0.8, accumulate=True, greedy=False),
        0,
    ),
    (tabrl.QLambda(lam=0.8, **COMMON), traced(0.8, accumulate=False, greedy=True), 0.1),
    (tabrl.OffPolicyMonteCarlo(epsilon=0.3, initial=START), weighted, 0.1),
    (tabrl.DifferentialQLearning(eta=0.5, **COMMON), differential, 0),
]
PREDICTION = [
    (tabrl.TD(alpha=ALPHA, initial=START), one_step(lambda row, _: row[0])),
    (tabrl.MonteCarlo(alpha=ALPHA, initial=START), monte_carlo(first_only=True)),
    (tabrl.TDLambda(alpha=ALPHA, initial=START, lam=0.8), traced(0.8, accumulate=False, greedy=False)),
]


def check_step_by_step(run, replay, truncation, columns):
    whole = noisy(truncation=truncation)
    run(whole, 501)
    record = [(s, a if columns > 1 else 0, *rest) for s, a, *rest in whole.record]
    for steps in [*range(1, 40), 500]:
        env, expected = noisy(truncation=truncation), np.full((4, columns), START)
        learned = run(env, steps)
        replay(expected, record, steps)
        assert len(env.record) == steps
        assert learned == pytest.approx(expected, abs=1e-7), steps


@pytest.mark.parametrize(("agent", "replay", "truncation"), CONTROL, ids=lambda x: type(x).__name__)
def test_control_agrees_with_a_plain_reference(agent, replay, truncation):
    def run(env, steps):
        return tabrl.learn(env, agent, gamma=GAMMA, steps=steps, seed=3).q

    check_step_by_step(run, replay, truncation, 3)


@pytest.mark.parametrize(("method", "replay"), PREDICTION, ids=lambda x: type(x).__name__)
def test_prediction_agrees_with_a_plain_reference(method, replay):
    def run(env, steps):
        return tabrl.predict(env, "uniform", method, gamma=GAMMA, steps=steps, seed=3).v[:, None]

    check_step_by_step(run, replay, 0.1, 1)


# One episode pays 1, 2 and 4, with γ = α = 1/2 and all values at 0: the returns are 3, 4 and 4.
BY_HAND = [
    *(
        (kind(alpha=0.5), [0.5, 1, 2])
        for kind in (tabrl.QLearning, tabrl.Sarsa, tabrl.ExpectedSarsa, tabrl.TD)
    ),
    (tabrl.MonteCarlo(alpha=0.5), [1.5, 2, 2]),
    (tabrl.OffPolicyMonteCarlo(), [3, 4, 4]),
    *((kind(alpha=0.5, n=2), [1, 2, 2]) for kind in (tabrl.NStepSarsa, tabrl.NStepTD)),
    # The errors are the rewards, and traces fade by 1/4.
    *(
        (kind(alpha=0.5, lam=0.5), [0.875, 1.5, 2])
        for kind in (tabrl.SarsaLambda, tabrl.QLambda, tabrl.TDLambda)
    ),
    (tabrl.DoubleQLearning(alpha=0.5), [0.25, 0.5, 1]),  # one of two tables moves
    (tabrl.PrioritizedSweeping(), [3, 4, 4]),
    (tabrl.ModelBased(), [3, 4, 4]),
    # The average reward is 0.5 after the first step, and the last step waits for the next start.
    (tabrl.DifferentialQLearning(alpha=0.5, eta=1), [0.5, 0.75, 0]),
]


@pytest.mark.parametrize(("agent", "values"), BY_HAND, ids=lambda x: type(x).__name__)
def test_one_episode_by_hand(agent, values):
    verb = tabrl.learn if agent.controls else tabrl.predict
    assert verb(chain([1, 2, 4]), agent, gamma=0.5, episodes=1).v == pytest.approx(values)


def test_dyna_repeats_the_remembered_step():
    result = tabrl.learn(chain([8]), tabrl.DynaQ(alpha=0.5, planning_steps=2), steps=1)
    assert result.v[0] == 4 + 2 + 1


def test_double_q_values_with_the_other_table():
    # After two episodes V(0) is 1/2 only if state 0's table differs from the one that learned state 1.
    runs = [
        tabrl.learn(chain([0, 1]), tabrl.DoubleQLearning(alpha=1), gamma=1, steps=3, seed=s)
        for s in range(400)
    ]
    for run in runs:
        halves = run.checkpoint["halves"]
        knows = halves["q"][1].argmax()
        assert halves["q"][0, knows] == 0
        assert halves["q"][0, 1 - knows] in (0, 1)
    assert np.mean([run.v[0] for run in runs]) == pytest.approx(0.25, abs=0.04)


def test_n_step_bootstraps_at_a_truncation():
    result = tabrl.predict(
        chain([1, 2, 4], time_limit=2), tabrl.NStepTD(alpha=1, initial=8), gamma=0.5, episodes=1
    )
    assert result.v.tolist() == [1 + 1 + 2, 2 + 4, 8]


@pytest.mark.parametrize(
    ("general", "simple"),
    [
        (tabrl.NStepSarsa(n=1, **COMMON), tabrl.Sarsa(**COMMON)),
        (tabrl.SarsaLambda(lam=0, **COMMON), tabrl.Sarsa(**COMMON)),
        (tabrl.DynaQ(planning_steps=0, **COMMON), tabrl.QLearning(**COMMON)),
        (tabrl.NStepSarsa(n=1), tabrl.Sarsa()),
        (tabrl.SarsaLambda(lam=0), tabrl.Sarsa()),
        (tabrl.NStepTD(n=1), tabrl.TD()),
        (tabrl.TDLambda(lam=0), tabrl.TD()),
        (tabrl.QLambda(lam=0), tabrl.QLearning()),
    ],
    ids=lambda x: type(x).__name__,
)
def test_limits_give_the_one_step_rule(general, simple):
    verb = tabrl.learn if simple.controls else tabrl.predict
    first, second = (
        verb("FrozenLake-v1", agent, gamma=0.9, steps=20_000, seed=1).v for agent in (general, simple)
    )
    assert first.any() and np.array_equal(first, second)


@pytest.mark.parametrize(
    ("alpha", "size"),
    [
        (tabrl.Power(), lambda step: 1 / (step // 2 + 1)),
        (tabrl.Power(0.5, by="step"), lambda step: (step + 1) ** -0.5),
        (tabrl.Power(0.7, 0.9, 3, 0.3, "episode"), lambda step: max(0.3, 0.9 / (1 + step // 2 / 3) ** 0.7)),
        (tabrl.Linear(0.8, 0.1, over=20), lambda step: 0.8 - 0.7 * min(step / 20, 1)),
        (tabrl.Exponential(0.8, 0.9, 0.05), lambda step: max(0.05, 0.8 * 0.9**step)),
        (tabrl.Horizon(2), lambda step: 1 / (1 + step // 2 * (1 + 1 / 2) / 2)),
    ],
    ids=lambda x: type(x).__name__,
)
def test_schedules(alpha, size):
    env = Scripted(lambda s, a: (1 - s, math.sin(len(env.record)), s == 1, False), Discrete(2))
    result, expected = tabrl.learn(env, tabrl.QLearning(alpha=alpha), gamma=0, steps=60), [0, 0]
    for step, (state, _, reward, *_) in enumerate(env.record):
        expected[state] += size(step) * (reward - expected[state])
    assert result.v == pytest.approx(expected, rel=1e-12)


def bandit(rewards):
    return tabrl.MDP.from_events(0, lambda s: range(len(rewards)), lambda s, a: [(1.0, 0, rewards[a], True)])


def test_epsilon_greedy_and_softmax_frequencies():
    def shares(**settings):
        return (
            tabrl.learn(bandit([0, 1, 2]), tabrl.QLearning(alpha=1, **settings), steps=2e5, seed=0).visits[0]
            / 2e5
        )

    assert shares(epsilon=0.3) == pytest.approx([0.1, 0.1, 0.8], abs=0.004)
    weights = np.exp([0, 0.5, 1])
    assert shares(exploration=tabrl.Softmax(2)) == pytest.approx(weights / weights.sum(), abs=0.004)
    # ε = 1/n explores about ln n times in all.
    assert 1 <= shares(epsilon=tabrl.Power(), initial=3)[0] * 2e5 < 15


@pytest.mark.bounds
def test_ucb_follows_its_formula():
    rewards, counts = np.array([0, 0.31, 0.5]), np.ones(3)
    for taken in range(3, 500):
        counts[np.argmax(rewards + 0.7 * np.sqrt(np.log(taken) / counts))] += 1
    agent = tabrl.QLearning(alpha=1, exploration=tabrl.UCB(0.7))
    assert tabrl.learn(bandit(rewards), agent, steps=500).visits[0].tolist() == counts.tolist()


@pytest.mark.bounds
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=12).filter(any), st.booleans())
def test_tables_sample_their_probabilities(weights, ragged):
    chances = np.array(weights) / sum(weights)
    others = range(1, 3000 if ragged else 2)  # many short rows make the table ragged, not padded

    def events(state, _):
        return (
            [(p, 1 + k, 0.0, False) for k, p in enumerate(chances)] if state == 0 else [(1.0, 0, 1.0, True)]
        )

    model = tabrl.MDP.from_events(0, lambda s: [0], events, states=[0, *others, *range(len(others) + 1, 14)])
    visits = tabrl.predict(model, gamma=1, episodes=100_000, seed=0).visits[1 : 1 + len(weights)]
    assert (abs(visits / 100_000 - chances) <= 5 * np.sqrt(chances * (1 - chances) / 100_000)).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0.5, 1.0]))
def test_greedy_actions_are_always_among_the_best(seed, actions, alpha):
    # Few distinct rewards make ties come and go, which is what the kept ranking must follow.
    rng = np.random.default_rng(seed)
    env = Scripted(lambda s, a: (0, float(rng.integers(3)), True, False), actions=Discrete(actions))
    result = tabrl.learn(env, tabrl.QLearning(alpha=alpha, epsilon=0, initial=1), steps=200, seed=seed)
    q = np.ones(actions)
    for _, action, reward, *_ in env.record:
        assert q[action] == q.max()
        q[action] += alpha * (reward - q[action])
    assert result.policy(0) == q.argmax()
