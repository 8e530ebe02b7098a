"""Simulators whose states are not declared, and classic control on them."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

import tabrl
from tabrl import Bins, QLearning, Simulator, TabrlError
from tabrl.problems.gym import classic
from tabrl.problems.resolution import resolve
from tabrl.problems.simulator import undeclared
from tabrl.problems.spaces.view import View


def drift(**settings):
    def step(state, action, rng):
        x, wind = state
        x += action - 1 + wind + rng.normal(0, 0.3)
        return (x, rng.uniform(-0.5, 0.5)), -abs(x), abs(x) > 4

    settings = {"observe": Bins([8, [-0.2, 0.0, 0.4]], -2, 2)} | settings
    return Simulator(step, lambda rng: (0, 0.0), actions=3, time_limit=30, **settings)


def walk(**settings):
    def step(state, action, rng):
        x, y = state[0] + action - 1, state[1] + rng.integers(-1, 2)
        return (x, y), -abs(x + 5), rng.random() < 0.01

    def legal(state, action):
        return action != (state[0] + state[1]) % 3

    return Simulator(step, lambda rng: (0, 10**12), actions=3, legal=legal, **settings)


def sparse(**settings):
    return drift(observe=Bins([100_000, 100], -2, 2), **settings)


@pytest.mark.bounds
@pytest.mark.parametrize("build", [drift, walk, sparse])
def test_compiled_and_python_and_continued_runs_agree(build, tmp_path, monkeypatch):
    monkeypatch.setattr(undeclared, "SPARE", 8)
    whole = tabrl.learn(build(), QLearning(), steps=3000, seed=0)
    python = tabrl.learn(build(compile=False), QLearning(), steps=3000, seed=0)
    tabrl.learn(build(), QLearning(), steps=1237, seed=0).save(tmp_path / "run.npz")
    continued = tabrl.learn(build(), resume=tmp_path / "run.npz", steps=1763)
    assert (whole.details["ran_on"], python.details["ran_on"]) == ("compiled simulator", "python step")
    for other in (python, continued):
        assert other.states == whole.states and np.array_equal(other.q, whole.q)
    assert whole.to_frame().equals(python.to_frame())


def test_undeclared_states_keep_to_their_legal_actions():
    result = tabrl.learn(walk(), QLearning(), steps=5000, seed=0)
    banned = np.array([(x + y) % 3 for x, y in result.states])
    assert result.visits[np.arange(len(banned)), banned].sum() == 0
    assert all(result.policy((x, 0)) != x % 3 for x in range(3))
    log = tabrl.record(walk(), result, steps=2000, seed=1)
    assert all(
        action != sum(log.states[state]) % 3 for state, action in zip(log.state, log.action, strict=True)
    )


def test_a_sweep_of_undeclared_states_repeats_learn():
    found = tabrl.sweep(walk(), [QLearning()], seeds=3, steps=2000, points=1)
    alone = tabrl.learn(walk(), QLearning(), steps=2000, seed=2, points=1)
    assert found.to_frame().filter(seed=2)["td_error"][0] == alone.curve["td_error"][0]


def test_unbounded_bins_come_from_random_play():
    uniform = Simulator(
        lambda x, a, rng: (rng.uniform(10, 20), 0.0, False), lambda rng: 15.0, actions=1, observe=Bins(2)
    )
    assert [uniform.states.find(x) for x in (10, 14.5, 15.5, 20)] == [0, 0, 1, 1]


BAD = {
    "nearly every step would be a new state": lambda: drift(observe=None),
    "A state holds floats": lambda: Simulator(
        lambda s, a, rng: (s + 0.5, 0.0, False), lambda rng: 0, actions=1
    ),
    "holds NaN": lambda: Simulator(
        lambda s, a, rng: (s * np.inf, 0.0, False), lambda rng: 0.0, actions=1, observe=Bins(2, 0, 1)
    ),
    "the observation has 2": lambda: drift(observe=Bins([2, 2, 2], 0, 1)),
    "pass compile=False": lambda: Simulator(lambda s, a, rng: (s, 0.0, False), lambda rng: "a", actions=1),
}


@pytest.mark.parametrize("cause", BAD)
def test_the_message_names_the_cause(cause):
    with pytest.raises(TabrlError, match=cause):
        tabrl.learn(BAD[cause](), QLearning(), steps=100)


def changed(name, **parameters):
    env = gym.make(name)
    vars(env.unwrapped).update(parameters)
    return env


def ran_on(env):
    return resolve(env, View(Bins(2, -1, 1))).ran_on


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("CartPole-v1", {}),
        (
            "CartPole-v1",
            {"gravity": 3.7, "length": 1, "kinematics_integrator": "semi", "_sutton_barto_reward": True},
        ),
        ("MountainCar-v0", {"force": 0.002, "goal_velocity": 0.01}),
        ("Acrobot-v1", {}),
        ("Acrobot-v1", {"book_or_nips": "nips", "LINK_MASS_2": 2.0, "torque_noise_max": 0.1}),
    ],
)
def test_the_equations_follow_the_real_environment(name, parameters):
    env = changed(name, **parameters)
    simulator, rng = resolve(env, View(Bins(2, -1, 1))), np.random.default_rng(3)
    assert simulator.ran_on == "compiled simulator" and simulator.time_limit == env.spec.max_episode_steps
    env.reset(seed=3)
    state = simulator.reset(rng)
    for action in [0] * 5 + [1] * 4:
        seen, *outcome = env.step(action)[:3]
        state, *ours = simulator.step(state, action, rng)
        assert state == pytest.approx(seen, abs=1e-5) and ours == outcome
        if outcome[1]:
            break


def test_anything_else_is_stepped(monkeypatch):
    class Mine(CartPoleEnv):
        pass

    assert ran_on(Mine()) == ran_on(gym.Wrapper(CartPoleEnv())) == "python step"
    assert ran_on(changed("Acrobot-v1", _terminal=lambda: False)) == "python step"
    assert ran_on(changed("CartPole-v1", gravity=None)) == "python step"
    real = CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", lambda self, action: real(self, 1 - action))
    assert ran_on(CartPoleEnv()) == "python step"
    monkeypatch.setattr(classic, "_is_patched", lambda kind: False)  # as if a release had changed the physics
    assert ran_on(CartPoleEnv()) == "python step"


def test_cart_pole_is_solved_with_no_settings():
    result, env = tabrl.learn("CartPole-v1", seed=0), gym.make("CartPole-v1")
    steps = 0
    for seed in range(10):
        seen, done = env.reset(seed=seed)[0], False
        while not done:
            seen, _, *ends, _ = env.step(result.policy(seen))
            steps, done = steps + 1, any(ends)
    assert steps >= 4750 and result.scores["score"].value >= 475
