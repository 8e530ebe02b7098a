"""`tabrl solve` and `tabrl problems`."""

import json

import pytest
import typer
from typer.testing import CliRunner

from tabrl import load, make
from tabrl.cli import problems, solve
from tabrl.problems.builtin import CATALOG


def run(*words):
    app = typer.Typer()
    for verb in (solve.solve, problems.problems):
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
