"""States that are numbered as they are met."""

import enum
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Text
from worlds import Scripted, stepped

import tabrl
from tabrl import QLearning, TabrlError, checks
from tabrl.learning.agents.names import BY_NAME
from tabrl.problems.spaces import indexing

SAVED = Path(__file__).parents[1] / "product/saved/version-2"

KINDS_OF_AGENT = [getattr(tabrl, name) for name in tabrl.__all__ if name[0].isupper()]  # this registers them
AGENTS = {name: kind for name, kind in sorted(BY_NAME.items()) if kind in KINDS_OF_AGENT and name != "custom"}


def spreading():
    """A walk that keeps meeting new states, and numbers them in that order itself."""
    rng, numbers = np.random.default_rng(0), {0: 0}

    def move(state, action):
        place = int(rng.integers(8 if rng.random() < 0.5 else 5000)) + int(action)
        return (
            numbers.setdefault(place, len(numbers)),
            place % 3 - 1.0,
            rng.random() < 0.1,
            rng.random() < 0.02,
        )

    return Scripted(move, Discrete(5003), Discrete(3), mask=lambda s: [1, s % 2, 1])


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.bounds] * (name == "model-based")) for name in AGENTS]
)
def test_a_table_that_grows_learns_as_a_large_one(name, monkeypatch):
    monkeypatch.setattr(indexing.Capacity.__init__, "__defaults__", (8,))

    def run(**settings):
        if AGENTS[name].controls:
            return tabrl.learn(spreading(), name, steps=2000, seed=1, **settings)
        return tabrl.predict(spreading(), None, name, gamma=0.9, steps=2000, seed=1, **settings)

    large, grown = run(), run(observe=int)
    met = grown.states.size
    assert met > 500 and list(grown.states) == list(range(met))
    assert np.array_equal(grown.visits, large.visits[:met])
    assert np.allclose(grown.v, large.v[:met], rtol=1e-6, atol=1e-6)


def corridor(space, show, length=3):
    """Action 1 leads on, and pays 1 at the end. Action 0 ends at once."""
    places = {repr(show(place)): place for place in range(length + 1)}

    def move(seen, action):
        place = places[repr(seen)] + action
        return show(place), float(place == length), place == length or action == 0, False

    return Scripted(move, space, Discrete(2), show(0))


class Colour(enum.Enum):
    RED, GREEN, BLUE, GREY = range(4)


KINDS = {
    "text": (Text(5), lambda place: "x" * (place + 1), None),
    "image": (Box(0, 255, (9, 9, 3), np.uint8), lambda place: np.full((9, 9, 3), place, np.uint8), None),
    "another dtype": (Box(0, 9, (2,), np.int8), lambda place: np.array([place, 1]), None),
    "board": (MultiDiscrete([3] * 42), lambda place: (np.arange(42) < place).astype(np.int64), None),
    "sequence": (gym.spaces.Sequence(Discrete(2)), lambda place: (1,) * place, None),
    "function": (
        Box(0, 9, (1,)),
        lambda place: np.array([place + 0.5]),
        lambda seen: (Colour(int(seen[0])), "a"),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_observation_is_learned_saved_and_continued(kind, tmp_path):
    space, show, observe = KINDS[kind]
    agent = QLearning(alpha=1, epsilon=0.5)
    tabrl.learn(corridor(space, show), agent, gamma=0.5, steps=500, seed=0, observe=observe).save(
        tmp_path / "a.npz"
    )
    result = tabrl.load(tmp_path / "a.npz", observe=observe)
    assert [result.value(show(place)) for place in range(3)] == [0.25, 0.5, 1]
    assert result.policy(show(1)) == 1 and result.scores["score"].value == 1
    assert len(result.to_frame()) == len(result.to_frame("action")) / 2 == 4
    more = tabrl.learn(corridor(space, show), resume=tmp_path / "a.npz", steps=100, observe=observe)
    assert (more.states.size, more.visits.sum(), result.visits.sum()) == (4, 600, 500)


def row(cell):
    return cell // 4


def test_a_function_must_be_given_again_and_be_the_same():
    env, path = stepped("FrozenLake-v1"), SAVED / "first-sight.npz"
    assert tabrl.load(path, observe=row).policy(5) in range(4)
    with pytest.raises(TabrlError, match=r"load\(path, observe=row\)"):
        tabrl.load(path).policy(5)
    first = tabrl.learn(env, QLearning(), observe=row, steps=100)
    with pytest.raises(TabrlError, match=r"observe.* changed"):
        tabrl.learn(env, resume=first, observe=lambda cell: cell // 4 + (cell == 15))


def test_merged_states_of_a_model_are_stepped_and_judged_exactly():
    result = tabrl.learn("forest", QLearning(), observe=lambda age: "any", steps=3000, seed=0)
    assert (result.details["ran_on"], list(result.states)) == ("python step", ["any"])
    assert tabrl.evaluate("forest", result) == tabrl.evaluate("forest", lambda age: result.policy(0))


def test_a_state_never_met_gets_a_legal_action():
    def counter(start):
        def move(seen, action):
            assert action != int(seen) % 3, "an illegal action"
            return str(int(seen) + 1), float(action == 2), int(seen) == start + 3, False

        return Scripted(move, Text(3), Discrete(3), str(start), lambda seen: np.arange(3) != int(seen) % 3)

    result = tabrl.learn(counter(0), QLearning(), steps=500, seed=0)
    assert result.policy("50") == 2 and result.policy("50", mask=[1, 0, 0]) == 0
    score = tabrl.evaluate(counter(2), result, episodes=5)  # it has acted in 2 and 3, but not in 4 and 5
    assert (score.value, score.details["unmet_share"]) == (2, 0.5)
    assert result.states.size == 5


def test_a_score_takes_no_step_until_it_is_looked_at_and_is_pickled():
    env = corridor(*KINDS["text"][:2])
    result = tabrl.learn(env, QLearning(), steps=300, seed=0)
    assert len(env.record) == 300
    assert pickle.loads(pickle.dumps(result)).scores["score"].value == 1


def test_a_random_walk_is_recorded_with_its_masks():
    log = tabrl.record(spreading(), observe=int, steps=3000, seed=0)
    assert np.array_equal(log.propensity, np.where(log.state % 2, 1 / 3, 1 / 2))


def test_minigrid_is_learned_from_its_images():
    pytest.importorskip("minigrid")
    result = tabrl.learn("MiniGrid-Empty-5x5-v0", steps=3000, seed=0)
    # The shortest way has five moves, and n moves pay 1 - 0.9 n / 100.
    assert tabrl.evaluate("MiniGrid-Empty-5x5-v0", result, episodes=2).value >= 1 - 0.9 * 7 / 100


def test_places_that_look_alike_do_not_trap_the_default_agent():
    """A picture of the start is also that of a cell beside the goal, where another action would be best."""

    class Alike(gym.Env):
        observation_space, action_space = Box(0, 9, (1, 1, 1), np.uint8), Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.place = 0
            return np.zeros((1, 1, 1), np.uint8), {}

        def step(self, action):
            won = self.place == 3 or (self.place, action) == (2, 0)
            self.place += action
            return np.full((1, 1, 1), [0, 1, 0, 2, 3][self.place], np.uint8), float(won), won, False, {}

    result = tabrl.learn(gym.wrappers.TimeLimit(Alike(), 20), steps=50_000, seed=0)
    assert "on-policy" in result.details["agent_chosen"] and result.scores["score"].value == 1


BAD = {
    "not hashable": lambda seen: seen,
    "returned None": lambda seen: None,
    "holds NaN": lambda seen: (0, float("nan")),
    "gives floats": tuple,
    "steps were new states": lambda seen: seen.tobytes(),
}


@pytest.mark.parametrize("cause", BAD)
def test_the_message_names_the_cause(cause):
    with pytest.raises(TabrlError, match=cause):
        tabrl.learn("CartPole-v1", QLearning(), observe=BAD[cause], steps=1100, seed=0)


def test_rounded_floats_are_states():
    result = tabrl.learn(
        "CartPole-v1", QLearning(), observe=lambda seen: tuple(seen.round(1)), steps=1500, seed=0
    )
    assert result.states.size < 1200


@pytest.mark.parametrize(("module", "limit"), [(checks, "MAX_PAIRS"), (indexing, "MAX_KEY_BYTES")])
def test_too_many_states_are_refused(module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 3000)
    counting = Scripted(lambda s, a: (str(int(s) + 1), 0.0, False, False), Text(9), start="0")
    with pytest.raises(TabrlError, match=r"limit (is|of) 3,000"):
        tabrl.learn(counting, QLearning(), steps=5000)
