"""Saving, loading and continuing runs."""

import io
import zipfile
from dataclasses import dataclass
from datetime import date

import gymnasium as gym
import numpy as np
import pytest
from worlds import Scripted, stepped

import tabrl
from tabrl.learning.agents.names import BY_NAME, as_agent

as_agent("td")
AGENTS = [(name, verb) for name, kind in BY_NAME.items() for verb in ("learn", "predict")]
AGENTS = [
    (name, verb)
    for name, verb in AGENTS
    if getattr(BY_NAME[name], "controls" if verb == "learn" else "predicts")
]


@pytest.mark.bounds
@pytest.mark.parametrize(("name", "verb"), AGENTS)
def test_a_continued_run_and_a_swept_one_equal_the_whole_run(name, verb, tmp_path):
    run, agent = getattr(tabrl, verb), as_agent(name)
    whole = run("Taxi-v4", agent, gamma=0.9, steps=30_000, seed=7)
    run("Taxi-v4", agent, gamma=0.9, steps=1234, seed=7).save(tmp_path / "part.npz")
    joined = run("Taxi-v4", resume=tmp_path / "part.npz", steps=30_000 - 1234)
    for field in ("v", "q", "visits"):
        assert np.array_equal(getattr(joined, field), getattr(whole, field))
    assert joined.curve.equals(whole.curve) and joined.steps == 30_000
    if verb == "learn":
        taxi = gym.make("Taxi-v4").unwrapped
        masks = np.array([taxi.action_mask(state) for state in range(500)], bool)
        assert not whole.visits[~masks].any() and masks[np.arange(500), whole.policy.choices].all()

    policy = "uniform" if verb == "predict" else None
    swept = tabrl.sweep("Taxi-v4", [agent], seeds=[6, 7], gamma=0.9, steps=30_000, workers=1, policy=policy)
    assert swept.to_frame().filter(seed=7).drop("agent", "seed").equals(whole.curve)


def test_an_environment_is_continued_from_a_new_episode():
    first = tabrl.learn(stepped("FrozenLake-v1"), tabrl.MonteCarlo(), steps=500, seed=0)
    second = tabrl.learn(stepped("FrozenLake-v1"), resume=first, steps=300)
    assert second.visits.sum() == 800 and (second.visits >= first.visits).all()


@pytest.mark.parametrize(
    "change",
    [
        {"gamma": 0.5},
        {"seed": 1},
        {"agent": tabrl.Sarsa()},
        {"problem": gym.make("FrozenLake-v1", is_slippery=False)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_continuing_with_other_settings_is_refused(change):
    first = tabrl.learn("FrozenLake-v1", tabrl.QLearning(), steps=100, seed=0)
    with pytest.raises(tabrl.TabrlError, match="initial"):
        tabrl.learn(**{"problem": "FrozenLake-v1", "resume": first, "steps": 100} | change)


@pytest.mark.parametrize(
    ("array", "field"),
    [
        ("cursor", "state"),
        ("cursor", "action"),
        ("pool", "successor"),
        ("pool", "next_cause"),
        ("outcomes", None),
    ],
)
def test_a_checkpoint_cannot_point_out_of_bounds(array, field):
    result = tabrl.learn("FrozenLake-v1", steps=100, seed=0)
    (result.checkpoint[array] if field is None else result.checkpoint[array][field])[0] = 10**6
    with pytest.raises(tabrl.TabrlError, match="damaged"):
        tabrl.learn("FrozenLake-v1", resume=result, steps=100)


def test_ctrl_c_keeps_what_was_learned():
    def move(state, action):
        if len(env.record) == 25:
            raise KeyboardInterrupt
        return 0, 1.0, True, False

    env = Scripted(move)
    with pytest.raises(KeyboardInterrupt) as stop:
        tabrl.learn(env, tabrl.QLearning(), steps=1000)
    assert (stop.value.result.steps, stop.value.result.v[0]) == (25, 1)


def test_the_curve_is_bounded_and_adds_up():
    assert len(tabrl.learn("FrozenLake-v1", tabrl.QLearning(), steps=3e7).curve) <= 200
    env = Scripted(lambda s, a: (0, float(len(env.record)), len(env.record) % 2 == 1, False))
    curve = tabrl.learn(env, tabrl.QLearning(alpha=1), gamma=0, steps=8, points=2).curve
    assert curve.rows() == [(4, 2, 3.0, 1.5, 0.75), (8, 4, 11.0, 5.5, 1.0)]


@dataclass(frozen=True)
class Place:
    name: str


def test_labels_survive_saving(tmp_path):
    labels = ["007", 7, ("a", (1, None)), frozenset({1, 2}), date(2020, 1, 2), Place("x"), 0.5, b"\0"]
    model = tabrl.MDP.from_events(
        labels[0], lambda s: ["=go"], lambda s, a: [(1.0, s, labels.index(s), True)], states=labels
    )
    tabrl.solve(model, gamma=1).save(tmp_path / "odd.npz")
    loaded = tabrl.load(tmp_path / "odd.npz")
    assert [loaded.value(label) for label in labels] == list(range(len(labels)))
    assert loaded.to_frame()["action"].to_list() == ["=go"] * len(labels)


def test_damaged_files_are_refused(tmp_path):
    path = tmp_path / "run.npz"
    result = tabrl.learn("FrozenLake-v1", tabrl.QLearning(), steps=5000, seed=0)
    result.save(path)
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    for place in rng.integers(len(whole), size=300):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = tabrl.load(path)
            except tabrl.TabrlError as error:
                assert "run.npz" in str(error)
            else:  # the byte was one that zip files do not use
                assert np.array_equal(loaded.q, result.q) and loaded.curve.equals(result.curve)
                assert loaded.checkpoint.keys() == result.checkpoint.keys()


def test_a_file_cannot_claim_a_huge_array_or_run_code(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("v.npy", header.getvalue())
    with pytest.raises(tabrl.TabrlError, match="claims more"):
        tabrl.load(tmp_path / "huge.npz")
    np.savez(tmp_path / "pickled.npz", header=np.array([print], dtype=object))
    with pytest.raises(tabrl.TabrlError, match="pickle"):
        tabrl.load(tmp_path / "pickled.npz")
