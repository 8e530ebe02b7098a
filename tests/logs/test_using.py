"""Borrowing from coarser states, and what an analyst does with a fit."""

import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabrl
from tabrl.cli import main
from tabrl.errors import LogError, PolicyError, SettingError

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/logs_assumptions.py"))
read = STUDY["read"]
COLUMNS = "--state age,shop --bins age=40, --action action --reward reward --ends terminal --gamma 1 --seed 0"


@pytest.fixture
def past(tmp_path, monkeypatch):
    """The young want "=a", the old "b". In shop "007" all is one, and the old never came to shop "z"."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    age, shop, action = (
        rng.uniform(18, 62, 6000),
        rng.choice(["007", "y", "z"], 6000),
        rng.choice(["=a", "b"], 6000),
    )
    reward = np.where(shop == "007", 0.5, (age < 40) == (action == "=a"))
    frame = pl.DataFrame({"age": age, "shop": shop, "action": action, "reward": reward})
    frame.filter((age < 40) | (shop != "z")).write_csv("past.csv")
    return read("past.csv", state=["age", "shop"], bins={"age": [40]})


@pytest.mark.parametrize("name", STUDY["COLUMNS"])
@pytest.mark.bounds
def test_irrelevant_columns_do_not_cost_the_gain(name):
    figures = STUDY["column_trials"](*STUDY["COLUMNS"][name], 1)
    assert figures["won, with ten more"] > 0.8 * figures["won"] > 0
    assert figures["claimed, with ten more"] > 0.8 * figures["claimed"] > 0
    assert name != "mailing" or figures["claimed"] > 0.028  # the first e-mail for all gains 0.036


def test_a_column_that_drove_the_decisions_is_never_left_out():
    rng = np.random.default_rng(0)
    rich = rng.integers(2, size=8000)
    frame = pl.DataFrame({"rich": rich, "action": rng.random(8000) < 0.2 + 0.6 * rich})
    frame = STUDY["with_columns"](rng, frame, 10)
    log = read(
        frame.with_columns(reward=rich - 0.3 * frame["action"].to_numpy() + rng.normal(size=8000)),
        state=frame.drop("action").columns,
    )
    result = tabrl.fit(log, gamma=1, seed=0)
    assert result.changes().select("rich", "action").sort("rich").rows() == [(0, False), (1, False)]
    always = tabrl.compare(log, {"always": lambda _: True, "coin": "uniform"}, seed=0)
    assert always["gain"].to_list() == pytest.approx([-0.15, 0], abs=0.05)


def test_recommending_from_raw_values(past):
    tabrl.fit(past, gamma=1, seed=0).save("fit.npz")
    cases = {"id": range(6), "shop": ["y", "y", "z", "new", "y", "007"], "age": [18.5, 99, 40, 20, None, 20]}
    table = tabrl.load("fit.npz").recommend(pl.DataFrame(cases))
    assert table.columns == ["id", "shop", "age", "recommended", "changed", "borrowed"]
    assert table["recommended"][:5].to_list() == ["=a", "b", "b", None, None]
    assert table["borrowed"][2] and table["changed"][0]
    assert tabrl.load("fit.npz").policy((70, "z")) == "b"
    assert tabrl.load("fit.npz").recommend(table).equals(table)
    with pytest.raises(LogError, match="age"):
        tabrl.load("fit.npz").recommend({"shop": ["y"]})


def test_without_a_state_every_case_gets_the_same_answer():
    result = tabrl.fit(read({"action": ["a", "b"] * 50, "reward": [0, 1] * 50}), gamma=1)
    assert result.recommend({"who": ["x", "y"]})["recommended"].to_list() == ["b", "b"]
    assert tabrl.evaluate(
        read({"action": ["a", "b"] * 30, "reward": [0, 2] * 30}), result.to_frame()
    ).value == pytest.approx(2)


@pytest.mark.parametrize("name", ["policy.csv", "policy.parquet"])
def test_the_table_is_the_policy_that_was_estimated(name, tmp_path):
    result = tabrl.fit(tabrl.record("airline", episodes=1000, seed=0), seed=0)
    result.save(tmp_path / "fit.npz")
    assert main(["show", str(tmp_path / "fit.npz"), "--out", str(tmp_path / name)]) == 0
    log = tabrl.record("airline", episodes=1000, seed=1)
    assert 0 < result.columns["changed"].mean() < 1
    assert tabrl.evaluate(log, tmp_path / name, seed=0).value == pytest.approx(
        tabrl.evaluate(log, result, seed=0).value, abs=1e-3
    )


def test_a_table_can_be_edited_but_not_into_a_contradiction(past):
    rows = {"age": ["[-inf, 40)"], "shop": ["y"], "action": ["b"]}
    share = (past.state == past.states.find((20, "y"))).mean()
    assert tabrl.compare(past, {"mine": pl.DataFrame(rows)}, seed=0)["gain"].item() == pytest.approx(
        -share / 2, abs=0.01
    )
    with pytest.raises(LogError, match="likeliest"):
        tabrl.evaluate(past, pl.DataFrame(rows | {"probability_=a": [0.9], "probability_b": [0.1]}))
    with pytest.raises(LogError, match="already has a row"):
        tabrl.evaluate(past, pl.concat([pl.DataFrame(rows)] * 2))
    with pytest.raises(LogError, match="not one of the actions"):
        tabrl.evaluate(past, pl.DataFrame(rows | {"action": ["c"]}))


def test_comparing_rules_on_a_log(past):
    rules = {
        "young": lambda state: "=a" if state[0] == "[-inf, 40)" else None,
        "none": {},
        "new": lambda _: "c",
    }
    table = tabrl.compare(past, rules, seed=0)
    share = np.isin(past.state, [past.states.find((20, shop)) for shop in "yz"]).mean()
    assert (
        table["policy"].to_list() == list(rules) and table["gain_low"][0] < share / 2 < table["gain_high"][0]
    )
    assert table.row(1)[4:7] == (0, 0, 0) and table["value"][1] == pytest.approx(past.reward.mean())
    assert table["gain"][2] is None and "outside the data" in table["note"][2]
    with pytest.raises(PolicyError, match=r"'raw'.*bin's label"):
        tabrl.compare(past, {"raw": lambda state: "b" if state[0] > 40 else "=a"})
    with pytest.raises(SettingError, match="dict"):
        tabrl.compare(past, [rules["young"]])


def test_comparing_on_a_problem():
    table = tabrl.compare("forest", {"cut": lambda _: "cut", "wait": lambda _: "wait"})
    assert table["gain_low"].to_list() == table["gain_high"].to_list() == pytest.approx([0, 26.244])
    # The noise is the same for both, so the pairing leaves none.
    noisy = tabrl.Simulator(
        lambda s, a, rng: (0, a + 100 * rng.random(), True), lambda rng: 0, states=1, actions=2
    )
    table = tabrl.compare(noisy, {"0": lambda _: 0, "1": lambda _: 1}, seed=0, episodes=100)
    assert table.row(1)[4:7] == pytest.approx((1, 1, 1)) and table["high"][1] - table["low"][1] > 5


def test_the_commands(past, capsys):
    def run(line):
        capsys.readouterr()
        assert main(line.split()) == 0
        return capsys.readouterr().out

    assert "The changes that matter most" in run(f"fit past.csv {COLUMNS} --out fit.npz")
    run(f"fit past.csv {COLUMNS} --out policy.csv")
    Path("new.csv").write_text("id;Age;shop\n001;20,5;y\n002;50;q\n")
    assert "1 of 2 cases" in run("apply fit.npz new.csv --out answers.csv")
    assert pl.read_csv("answers.csv", infer_schema=False).select("id", "recommended").rows() == [
        ("001", "'=a"),
        ("002", None),
    ]
    rows = json.loads(run(f"compare past.csv fit.npz table=policy.csv uniform {COLUMNS} --json"))["table"]
    assert [row["policy"] for row in rows] == ["fit.npz", "table", "uniform"]
    assert rows[0]["gain"] == rows[1]["gain"] == tabrl.load("fit.npz").gain.value
    assert (
        main(["apply", "policy.csv", "new.csv"])
        == main(["apply", "fit.npz", "new.csv", "--out", "new.csv"])
        == 2
    )


def test_a_fit_of_format_2_opens_whole():
    """240 rows in which "x" pays 1 below the age of 40 and "y" above. The old never came to shop "b"."""
    result = tabrl.load(Path(__file__).parents[1] / "product/saved/version-2/fit.npz")
    answers = result.recommend({"age": [25, 70], "shop": ["007", "b"]})
    assert answers["recommended"].to_list() == ["x", "y"] and answers["borrowed"][1]
    assert result.gain.value == pytest.approx(0.5) and "rare losses" in result.checks["check"]
