"""Problems on which an agent at its defaults can end with a bad policy."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from worlds import Scripted

import tabrl
from benchmarks import exploration
from benchmarks.exploration import TRAPS, repaid

STEPS = {
    "The same, won one time in ten": 1e6,
    "FrozenLake with a clock": 1e6,
    "A prize one time in 1,000": 2e6,
}
MORE_TRAPS = {
    "A short time limit, where steps cost": lambda: exploration.short_walk(step_reward=-1, goal_reward=0),
    "A very slippery grid": lambda: exploration.short_walk(slip=0.5),
    "RiverSwim, 100 states": lambda: tabrl.make("river-swim", size=100, gamma=0.999),
}


def shortfalls(mdp, agent=None, steps=1e6, seeds=3):
    best = exploration.optimum(mdp)[0]
    runs = (tabrl.learn(mdp, agent, steps=steps, seed=seed) for seed in range(seeds))
    return [exploration.shortfall(mdp, run, best) for run in runs]


def unshifted_value(mdp, agent, shift, seed, steps=3e5):
    policy = tabrl.learn(repaid(mdp, shift=shift), agent, steps=steps, seed=seed).policy
    return tabrl.evaluate(mdp, policy).value


class TestDefaultAgent:
    @pytest.mark.parametrize("name", TRAPS | MORE_TRAPS)
    def test_is_not_trapped(self, name):
        assert max(shortfalls((TRAPS | MORE_TRAPS)[name](), steps=STEPS.get(name, 3e5))) <= 0.02

    def test_the_traps_have_their_known_values(self):
        assert exploration.optimum(exploration.toll_road())[0] == pytest.approx(11_001)
        limited = tabrl.solve("FrozenLake-v1", gamma=0.99, horizon=100).value(0)
        assert exploration.optimum(exploration.clocked_lake())[0] == pytest.approx(limited, abs=1e-5)

    def test_spends_little_on_a_corridor_that_it_cannot_finish(self):
        run = tabrl.learn(exploration.arms_and_corridor(), steps=1e5, seed=0)
        assert run.visits[0, :20].sum() > 70_000

    @pytest.mark.parametrize("shift", [-1000, 1000])
    def test_ignores_a_shift_of_rewards(self, shift):
        shop = tabrl.make("inventory", capacity=8)
        assert unshifted_value(shop, None, shift, 0) >= 0.99 * tabrl.solve(shop).estimate.value

    def test_regret_grows_more_slowly_than_the_steps(self):
        early, late = (
            tabrl.learn("Taxi-v4", steps=steps, seed=0, track="regret", points=1).history["regret"][-1]
            for steps in (1e5, 1e6)
        )
        assert late < 5 * early

    @pytest.mark.bounds
    def test_does_not_depend_on_the_length_of_its_table(self):
        def run(size):
            moves = np.random.default_rng(0)
            env = Scripted(
                lambda s, a: ((s + a + moves.integers(2)) % 9, float(s == 8), False, moves.random() < 0.1),
                Discrete(size),
                Discrete(2),
            )
            return tabrl.learn(env, steps=2000, seed=0)

        small, large = run(9), run(5000)
        assert np.array_equal(small.visits, large.visits[:9]) and np.array_equal(small.q, large.q[:9])

    def test_becomes_stable_although_it_goes_on_exploring(self):
        run = tabrl.learn("Taxi-v4", stable=20_000, steps=1e6, seed=0)
        assert run.steps < 100_000 and run.estimate.value == pytest.approx(6.327464)


@pytest.mark.parametrize("agent", [tabrl.QLearning(), tabrl.DoubleQLearning(), tabrl.Sarsa()], ids=repr)
@pytest.mark.parametrize("shift", [-1000, 1000])
def test_a_shift_of_rewards_costs_nothing(agent, shift):
    shop = tabrl.make("inventory", capacity=8)
    best = tabrl.solve(shop).estimate.value
    plain, shifted = (np.mean([unshifted_value(shop, agent, by, s) for s in range(3)]) for by in (0, shift))
    assert shifted >= max(plain - 0.01 * best, 0.95 * best)


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_shifted_values_are_reported_as_they_are(shift):
    forest = repaid(tabrl.make("forest"), shift=shift)
    values = np.array([26.244, 29.484, 33.484]) + shift / (1 - 0.9)
    assert tabrl.learn(forest, tabrl.QLearning(), seed=0).v == pytest.approx(values, abs=0.5)
    stepped = tabrl.learn(gym.Wrapper(forest.to_gymnasium()), tabrl.QLearning(), gamma=0.9, steps=2e4, seed=0)
    assert stepped.v == pytest.approx(values, abs=2)
    predicted = tabrl.predict(forest, [0, 0, 0], seed=0, track="error")
    assert predicted.v == pytest.approx(values, abs=0.5) and predicted.history["value_error"][-1] < 0.5


def test_an_ending_that_comes_after_the_baseline_is_valued_rightly():
    env = Scripted(lambda s, a: (0, 50.0, len(env.record) > 300, False))
    assert tabrl.learn(env, tabrl.QLearning(), gamma=0.5, steps=20_000).v[0] == pytest.approx(50, abs=5)


@pytest.mark.parametrize("setting", [{"initial": 0}, {"alpha": 1}, {"epsilon": 0.1}], ids=str)
def test_any_explicit_setting_gives_the_textbook_rule(setting):
    loop = tabrl.MDP.from_arrays(np.ones((1, 1, 1)), [[1000.0]], gamma=0.9)
    assert tabrl.learn(loop, tabrl.QLearning(**setting), steps=1).v[0] == 1000
    assert tabrl.learn(loop, tabrl.QLearning(), steps=1).v[0] == pytest.approx(10_000)


@pytest.mark.parametrize("agent", [tabrl.Sarsa(), tabrl.Sarsa(initial=0), tabrl.ModelBased()], ids=repr)
def test_a_continued_run_adapts_as_it_began(agent):
    river = repaid(tabrl.make("river-swim"), shift=5)
    begun = tabrl.learn(river, agent, steps=70, seed=1)
    continued, whole = (
        tabrl.learn(river, resume=begun, steps=2930),
        tabrl.learn(river, agent, steps=3000, seed=1),
    )
    assert np.array_equal(continued.q, whole.q) and np.array_equal(continued.visits, whole.visits)


def test_sarsa_swims_up_the_river():
    assert (
        np.count_nonzero(np.array(shortfalls(tabrl.make("river-swim"), tabrl.Sarsa(), 3e5, 20)) > 0.02) <= 1
    )


@pytest.mark.parametrize(
    "problem",
    [
        lambda: tabrl.make("gridworld"),
        lambda: exploration.table("CliffWalking-v1"),
        lambda: tabrl.make("windy-grid"),
        lambda: tabrl.make("windy-grid", gusts=True, king_moves=True),
        lambda: exploration.table("Taxi-v4"),
    ],
    ids=["gridworld", "cliff", "windy", "gusts", "taxi"],
)
def test_off_policy_monte_carlo_finishes_long_episodes(problem):
    assert max(shortfalls(problem(), tabrl.OffPolicyMonteCarlo())) <= 0.02


@pytest.mark.parametrize(("limit", "visits"), [(20, "first"), (20, "every"), (1, "first")])
def test_monte_carlo_forgets_the_estimates_that_completed_its_returns(limit, visits):
    def events(state, action):  # a state that ends, which is never reached, keeps a baseline out of it
        return [(1.0, state, 1.0, state == 1)]

    for states in ([0], [0, 1]):
        loop = tabrl.MDP.from_events(0, lambda s: [0], events, states=states, time_limit=limit)
        result = tabrl.predict(loop, "uniform", tabrl.MonteCarlo(visits=visits), gamma=0.99, steps=1e6)
        assert result.value(0) == pytest.approx(100, abs=0.05)


def test_differential_q_learning_gets_a_score_where_some_states_are_never_reached():
    result = tabrl.learn("Taxi-v4", "differential-q-learning", seed=0)
    # An optimal episode earns 7.93 on average: 20 on its last step, and -1 on each of the others.
    assert result.optimum.value == pytest.approx(7.93 / (21 - 7.93))
    assert result.estimate.value == pytest.approx(result.optimum.value, rel=0.02)
