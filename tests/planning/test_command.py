"""`tabrl solve` and `tabrl problems`."""

import json

import pytest
import typer
from typer.testing import CliRunner

from tabrl import load, make
from tabrl.cli import evaluate, occupancy, problems, solve
from tabrl.problems.builtin import CATALOG


def run(*words):
    app = typer.Typer()
    for verb in (solve.solve, problems.problems, occupancy.occupancy, evaluate.evaluate):
        app.command()(verb)
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_solving_an_id_with_arguments(tmp_path):
    out = tmp_path / "lake.npz"
    assert "↓" in run("solve", "FrozenLake-v1", "--gamma", 0.5, "--arg", "is_slippery=false", "--out", out)
    assert load(out).value(0) == pytest.approx(0.5**5)


def test_solving_a_saved_model(tmp_path):
    make("forest").save(tmp_path / "forest.npz")
    facts = json.loads(run("solve", tmp_path / "forest.npz", "--json"))
    assert facts["estimate"]["value"] == pytest.approx(26.244)


def test_listing_problems():
    assert [line.split()[0] for line in run("problems").splitlines()][: len(CATALOG)] == list(CATALOG)
    assert "--arg goal=100" in run("problems", "gambler")
    assert json.loads(run("problems", "--json"))["ludo"]["arguments"]["gamma"] == 0.95


def test_the_history_of_a_solve(tmp_path):
    words = ("solve", "forest", "--method", "policy-iteration", "--track")
    assert "policy_changes" in run(*words, "--plot", tmp_path / "history.png")
    assert (tmp_path / "history.png").stat().st_size
    assert json.loads(run(*words, "--json"))["curve"]["policy_changes"][-1] == 0


def test_terminal_values_in_each_form(tmp_path):
    """From age 0, waiting reaches age 1 with probability 0.9."""
    (tmp_path / "last.csv").write_text("state,value\n1,10\n")
    (tmp_path / "salvage.py").write_text("def worth(age):\n    return 10 * age\n")

    def value(given):
        facts = json.loads(run("solve", "forest", "--horizon", 1, "--terminal-values", given, "--json"))
        return facts["estimate"]["value"]

    for given in ("[0, 10, 0]", "{1: 10}", tmp_path / "last.csv", f"{tmp_path / 'salvage.py'}:worth"):
        assert value(given) == pytest.approx(0.9 * 0.9 * 10)
    run("solve", "forest", "--out", tmp_path / "endless.npz")
    assert value(tmp_path / "endless.npz") == pytest.approx(26.244)


def test_the_long_run_of_a_saved_policy(tmp_path):
    """A forest that is left to grow is old unless it burned in one of the last two years."""
    run("solve", "forest", "--out", saved := tmp_path / "wait.npz")
    assert json.loads(run("occupancy", "forest", saved, "--json"))["occupancy"] == pytest.approx(
        [0.1, 0.09, 0.81]
    )
    assert json.loads(run("evaluate", "forest", saved, "--per-step", "--json"))["value"] == pytest.approx(
        4 * 0.81
    )
