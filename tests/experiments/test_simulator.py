"""Users' own step functions."""

import math

import numpy as np
import pytest

import tabrl

PRICES = [50, 100, 150, 200, 250, 300]


def chance_of_sale(price, t):
    return max(0.0, 1 - price / (200 + 5 * t))


def sell(state, action, rng):
    seats, t = state
    sold = rng.random() < chance_of_sale(PRICES[action], t)
    return (seats - sold, t + 1), PRICES[action] * sold, t == 29 or seats - sold == 0


def airline(**settings):
    return tabrl.Simulator(sell, lambda rng: (10, 0), states=(11, 31), actions=6, gamma=1, **settings)


@pytest.fixture(scope="module")
def compiled():
    return airline()


def test_learning_predicting_and_evaluating(compiled):
    learned = tabrl.learn(compiled, tabrl.QLearning(), steps=5e6, seed=0)
    assert learned.details["ran_on"] == "compiled simulator"
    assert learned.value((10, 0)) == pytest.approx(1645.348306, rel=0.02)
    best = tabrl.solve("airline").policy
    policy = {state: PRICES.index(best(state)) for state in best.states}
    estimate = tabrl.evaluate(compiled, policy, seed=0)
    assert estimate.low < 1645.348306 < estimate.high < estimate.low + 5
    assert tabrl.predict(compiled, policy, steps=2e6, seed=0).value((10, 0)) == pytest.approx(
        1645.348306, rel=0.005
    )


def test_compiled_uncompiled_continued_and_swept_runs_agree(compiled):
    agent, plain = tabrl.QLearning(), airline(compile=False)
    whole = tabrl.learn(compiled, agent, steps=3000, seed=4)
    assert np.array_equal(whole.q, tabrl.learn(plain, agent, steps=3000, seed=4).q)
    for problem in (compiled, plain):
        part = tabrl.learn(problem, agent, steps=1007, seed=4)
        assert np.array_equal(whole.q, tabrl.learn(problem, resume=part, steps=1993).q)
    swept = tabrl.sweep(compiled, [agent], seeds=8, steps=3000).to_frame()
    assert swept.filter(seed=4).drop("agent", "seed").equals(whole.curve)


def test_a_changed_global_is_noticed():
    pay = np.ones(1)
    world = tabrl.Simulator(lambda s, a, rng: (0, pay[0], True), lambda rng: 0, states=1, actions=1)
    assert tabrl.learn(world, tabrl.QLearning(), steps=5).v[0] == 1
    pay[0] = 2
    assert tabrl.learn(world, tabrl.QLearning(), steps=5).v[0] == 2


def test_integers_and_choice_are_numpys():
    def step(state, action, rng):
        reward = rng.choice(PRICES) + rng.choice(3, p=[0.2, 0.3, 0.5]) + rng.integers(2, 5, endpoint=True)
        return rng.integers(4), reward + rng.choice(7), False

    worlds = [
        tabrl.Simulator(step, lambda rng: 0, states=4, actions=1, compile=flag) for flag in (True, False)
    ]
    first, second = (tabrl.learn(world, tabrl.QLearning(), steps=500, seed=0).q for world in worlds)
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda s, a, rng: (0, np.random.rand(), True), "Use `rng`"),
    ],
)
def test_what_would_compile_wrongly_is_refused(step, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.learn(tabrl.Simulator(step, lambda rng: 0, states=1, actions=2))


def test_the_generator_is_sound():
    def step(state, action, rng):
        return rng.integers(0, 4), rng.random() * rng.random() + rng.poisson(2.0), False

    world = tabrl.Simulator(step, lambda rng: 0, states=4, actions=1)
    result = tabrl.learn(world, tabrl.QLearning(), gamma=0, steps=1e6, seed=0)
    assert result.v == pytest.approx([2.25] * 4, abs=0.012)
    assert result.visits[:, 0] == pytest.approx([250_000] * 4, abs=1800)


@pytest.mark.parametrize("compile", [True, False])
def test_legal_actions_tuple_actions_and_time_limit(compile):
    world = tabrl.Simulator(
        lambda state, action, rng: (state, 10 * action[0] + action[1], False),
        lambda rng: 0,
        states=1,
        actions=(2, 3),
        legal=lambda state, action: action != (1, 2),
        time_limit=5,
        compile=compile,
    )
    result = tabrl.learn(world, tabrl.QLearning(), gamma=0, steps=500, seed=0)
    assert (result.policy(0), result.episodes, result.q_value(0, (1, 2))) == ((1, 1), 100, -math.inf)
    assert tabrl.evaluate(world, result.policy, episodes=3).value == 55
    with pytest.raises(tabrl.TabrlError, match="illegal"):
        tabrl.evaluate(world, lambda state: (1, 2))


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda s, a, rng: (s + 1, 0.0, False), tabrl.TabrlError, r"step\(2, 0\) gave the state 3"),
        (lambda s, a, rng: (s - 1, 0.0, False), tabrl.TabrlError, "state -1"),
        (lambda s, a, rng: (s, math.nan, False), tabrl.TabrlError, "reward nan"),
        (lambda s, a, rng: (s, 0.0), tabrl.TabrlError, "must return"),
        (lambda s, a, rng: (s, PRICES[s + 9], False), IndexError, "out of"),
        (lambda s, a, rng: (s, 1 // s, False), ZeroDivisionError, "zero"),
    ],
)
def test_faults_are_errors_not_crashes(step, error, message, compile):
    world = tabrl.Simulator(step, lambda rng: 0, states=3, actions=1, compile=compile)
    with pytest.raises(error, match=message):
        tabrl.learn(world, tabrl.QLearning(), steps=10)


def test_what_numba_refuses_is_told_briefly():
    def step(state, action, rng):
        reward = len(open("x").name)  # noqa: SIM115
        return state, reward, True

    with pytest.raises(tabrl.TabrlError) as refusal:
        tabrl.learn(tabrl.Simulator(step, lambda rng: 0, states=1, actions=1))
    message = str(refusal.value)
    assert f"line {step.__code__.co_firstlineno + 1} " in message and "compile=False" in message
    assert len(message) < 500
