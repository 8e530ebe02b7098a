"""Files that earlier releases saved still open, whole. Add a folder for each format version; change none."""

import shutil
from pathlib import Path

import pytest

import tabrl

SAVED = Path(__file__).parent / "saved" / "version-1"


@pytest.mark.parametrize("agent", ["q-learning", "monte-carlo", "model-based"])
def test_a_run(agent):
    result = tabrl.load(SAVED / f"{agent}.npz")  # 1,000 steps of "forest" with seed 1
    assert (result.steps, result.seed, result.visits.sum(), len(result.curve)) == (1000, 1, 1000, 10)
    assert result.optimum.value == pytest.approx(26.244)
    continued = tabrl.learn("forest", resume=result, steps=2e6)
    assert continued.v == pytest.approx([26.244, 29.484, 33.484], rel=0.04)


def test_a_plan_with_a_horizon():
    plan = tabrl.load(SAVED / "plan.npz")  # FrozenLake-v1 over 100 steps
    assert plan.value(0) == pytest.approx(0.74419029) and plan.value(14, t=99) == pytest.approx(1 / 3)
    assert tabrl.evaluate("FrozenLake-v1", plan.policy).value == pytest.approx(0.74419029)
    assert plan.grid.rows[0] == "SFFF"


def test_a_model():
    assert tabrl.solve(tabrl.load(SAVED / "model.npz")).v == pytest.approx([26.244, 29.484, 33.484])


def test_a_fit():
    result = tabrl.load(SAVED / "fit.npz")  # 100 rows in ("007", 1), where "b" pays 1 and "a" nothing
    assert result.policy(("007", 1)) == "b" and result.logged.value == pytest.approx(0.5)
    assert result.gain.low < 0.5 < result.gain.high and result.to_frame()["visits"].to_list() == [100]


def test_a_sweep(tmp_path):
    shutil.copytree(SAVED / "sweep", tmp_path / "runs")
    made = []
    agent = tabrl.QLearning(alpha=0.5, epsilon=0.5)
    settings = {
        "seeds": 2,
        "steps": 1000,
        "out": tmp_path / "runs",
        "progress": lambda *counts: made.append(counts),
    }
    assert len(tabrl.sweep("forest", [agent], **settings).to_frame()) == 20 and not made


def counting(q, step, count):
    count[0] += 1
    q[step.state, step.action] = step.reward


def test_runs_of_format_2():
    """Each is 1,000 steps of "forest" with seed 1."""
    continued = tabrl.learn("forest", resume=SAVED.with_name("version-2") / "model-based.npz", steps=2e6)
    assert continued.v == pytest.approx([26.244, 29.484, 33.484], rel=0.04)
    custom = tabrl.load(SAVED.with_name("version-2") / "custom.npz")
    assert custom.method.startswith("Custom(counting") and custom.arrays["count"].tolist() == [1000]
