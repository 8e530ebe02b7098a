"""What a sweep keeps of each run, and how it ranks them."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import tabrl
from tabrl.cli import main

AGENTS = tabrl.variations(tabrl.QLearning, alpha=[0.1, 0.5], epsilon=[0.1, 0.9])


def top(result):
    return {"top": result.v.max(), "odd": result.seed % 2 == 1} | ({"rare": 1} if result.seed == 2 else {})


def forest(**settings):
    return tabrl.sweep("forest", AGENTS, **{"seeds": 4, "steps": 2000, "measure": top} | settings)


def test_measures_and_kept_results_are_those_of_learn():
    budget = {"stable": 500, "steps": 1e6, "track": "regret"}
    found = forest(keep=True, **budget)
    runs = found.runs()
    assert runs.columns == "agent alpha epsilon seed steps episodes regret top odd rare".split()  # noqa: SIM905
    assert runs.drop("top", "odd", "rare").equals(forest(measure=None, **budget).runs())
    for agent in AGENTS:
        for row in runs.filter(agent=repr(agent)).to_dicts():
            alone = tabrl.learn("forest", agent, seed=row["seed"], **budget)
            assert (row["steps"], row["regret"]) == (alone.steps, alone.curve["regret"][-1])
            assert (row["top"], row["rare"]) == (alone.v.max(), 1 if row["seed"] == 2 else None)
            assert np.array_equal(found.result(agent, row["seed"]).q, alone.q) and alone.steps < 1e6
    kept = found.result(repr(AGENTS[0]), 3)
    assert tabrl.learn("forest", resume=kept, steps=10).steps == kept.steps + 10
    for agent, seed, cause in [("sarsa", 0, "no agent"), (AGENTS[0], 9, "no run")]:
        with pytest.raises(tabrl.TabrlError, match=cause):
            found.result(agent, seed)
    with pytest.raises(tabrl.TabrlError, match="keep=True"):
        forest().result(AGENTS[0], 0)


def test_measures_are_ranked_and_drawn():
    found = forest()
    ranking, tops = found.ranking("top"), found.runs().group_by("agent").agg("top")
    for row in ranking.join(tops, on="agent").to_dicts():
        interval = stats.t.interval(0.95, 3, np.mean(row["top"]), stats.sem(row["top"]))
        assert (row["low"], row["high"]) == pytest.approx(interval)
    assert (
        ranking["mean"].is_sorted(descending=True) and found.ranking("top", best="lowest")["mean"].is_sorted()
    )
    cells = tabrl.plot(found, kind="heatmap", metric="top").axes[0].images[0].get_array()
    assert sorted(cells.ravel()) == sorted(ranking["mean"])
    assert tabrl.plot(found, metric="top").axes[0].lines[0].get_xdata().tolist() == ranking["mean"].to_list()


def test_measures_and_results_are_stored(tmp_path):
    def made(**settings):
        calls = []
        found = forest(out=tmp_path, progress=lambda *_: calls.append(True), **settings)
        assert found.runs().equals(forest(**settings).runs())
        return found, bool(calls)

    assert [made(keep=keep)[1] for keep in (False, False, True, True)] == [True, False, True, False]
    alone = tabrl.learn("forest", AGENTS[1], seed=3, steps=2000)
    assert sum(len(pl.read_parquet(path)) for path in tmp_path.glob("*/*.parquet")) == 16 * 20
    for found in (made(keep=True)[0], tabrl.Sweep.load(tmp_path)):
        assert np.array_equal(found.result(AGENTS[1], 3).q, alone.q)
        assert found.ranking("top").equals(forest().ranking("top"))
    assert made(measure=lambda result: {"top": -1})[1] and made(stable=100)[1]
    with pytest.raises(tabrl.TabrlError, match="3 sweeps"):
        tabrl.Sweep.load(tmp_path)


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        (3, "function"),
        (lambda r: 1.0, "dict"),
        (lambda r: {"v": r.v}, "one number"),
        (lambda r: {"v": "1"}, "one number"),
        (lambda r: {"seed": 1}, "name"),
        (lambda r: {"v": r.values}, "AttributeError"),
    ],
)
def test_a_bad_measure_stops_the_sweep(measure, cause):
    with pytest.raises(tabrl.TabrlError, match=cause):
        forest(measure=measure)


def test_a_measure_that_fails_in_one_run():
    with pytest.warns(UserWarning, match="4 of 16 runs failed"):
        found = forest(measure=lambda result: {"x": 1 / result.seed})
    assert found.failures["seed"].to_list() == [0] * 4 and "failed in 1 of 4 runs" in repr(found)


def test_a_run_that_finishes_no_episode_counts_against_its_agent():
    agents = {"default": "model-based", "q": "q-learning", "lost": tabrl.QLearning(alpha=1e-300, epsilon=1.0)}
    found = tabrl.sweep("windy-grid", agents, seeds=10, steps=10_000)
    ranking, lost = found.ranking(), found.runs().filter(agent="lost")
    assert ranking["agent"].to_list() == list(agents) and ranking["runs"].to_list() == [10] * 3
    assert lost["episodes"].min() == 0 and ranking["mean"][2] <= -10_000 / 10  # each step costs 1


def test_a_run_that_gets_stuck_is_not_ranked_by_its_good_start():
    def events(state, action):  # each episode ends at once, or one in twenty falls into a pit for ever
        return [(1.0, "pit", -1, False)] if state == "pit" else [(0.95, 0, 0, True), (0.05, "pit", 0, False)]

    found = tabrl.sweep(tabrl.MDP.from_events(0, lambda s: [0], events), AGENTS[:1], seeds=1, steps=10_000)
    ended = found.runs()["episodes"][0]
    assert found.ranking()["mean"][0] == pytest.approx(-(10_000 - ended - 1) / (ended + 1)) and ended


def test_a_prediction_is_ranked_by_its_error_and_an_overflow_fails():
    agents = {
        name: tabrl.TDLambda(alpha=alpha, lam=lam, traces="accumulating")
        for name, alpha, lam in [("wild", 1, 1), ("rough", 0.5, 0), ("fine", 0.02, 0)]
    }
    with pytest.warns(UserWarning, match="3 of 9 runs failed.*overflowed"):
        found = tabrl.sweep("forest", agents, seeds=3, steps=20_000)
    assert found.ranking()["agent"].to_list() == ["fine", "rough"] and set(found.failures["agent"]) == {
        "wild"
    }
    alone = tabrl.predict("forest", agents["fine"], seed=2, steps=20_000, gamma=0.9)
    p, r = [[0.55, 0.45, 0], [0.55, 0, 0.45], [0.55, 0, 0.45]], [0, 0.5, 3]  # waiting and cutting, evenly
    error = np.sqrt(np.mean((alone.v - np.linalg.solve(np.eye(3) - 0.9 * np.array(p), r)) ** 2))
    assert found.runs()["value_error"][-1] == pytest.approx(error)


def test_a_folder_in_format_1(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "product/saved/version-1/sweep", tmp_path, dirs_exist_ok=True)
    agent = tabrl.QLearning(alpha=0.5, epsilon=0.5)
    fresh = tabrl.sweep("forest", [agent], seeds=2, steps=1000).to_frame()
    assert tabrl.Sweep.load(tmp_path).to_frame().drop("agent").equals(fresh.drop("agent"))
    (path,) = tmp_path.glob("*/*.parquet")  # as if that release's agent had been another
    pl.read_parquet(path).with_columns(pl.col("reward_per_step") + 1).write_parquet(path)
    assert tabrl.sweep("forest", [agent], seeds=2, steps=1000, out=tmp_path).to_frame().equals(fresh)


STUDY = """
import numpy as np, tabrl
def fill(q, step, low, marks):
    marks[0] += 1
    q[step.state, step.action] = low + PAY
agent = tabrl.Custom(fill, low=0.0, marks=np.zeros(1), compile=False)
def measure(result):
    return {"top": result.v.max(), "marks": result.arrays["marks"][0]}
"""


def test_the_command_with_a_rule_that_is_edited(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    line = "sweep forest --agent study.py:agent --set low=0,10 --seeds 2 --steps 50 --stable 1e3 --out runs"
    line += " --measure study.py:measure --keep --runs runs.csv --metric top --best lowest --json"
    for pay in (1, 2):
        Path("study.py").write_text(STUDY.replace("PAY", str(pay)))
        assert main(line.split()) == 0
        assert [row["mean"] for row in json.loads(capsys.readouterr().out)["ranking"]] == [pay, 10 + pay]
        assert pl.read_csv("runs.csv")["marks"].to_list() == [50] * 4
    assert main(["show", str(next(Path("runs").iterdir())), "--metric=marks"]) == 0
    assert (
        "ranked by marks" in capsys.readouterr().out and len(list(Path().glob("runs/*/results/*.npz"))) == 8
    )


def test_a_folder_in_format_2():
    found = tabrl.Sweep.load(Path(__file__).parents[1] / "product/saved/version-2/sweep")
    runs = found.runs()  # two seeds of 1,000 steps on "forest", kept, with the measure top = v.max()
    assert runs["steps"].to_list() == [1000, 1000] and len(found.to_frame()) == 20
    assert runs["top"].to_list() == [found.result(runs["agent"][0], seed).v.max() for seed in (0, 1)]
