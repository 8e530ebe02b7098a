"""Games through `sweep`, `plot` and the command."""

import io
import json

import numpy as np
import pytest

import tabrl
from tabrl.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, typed="", code=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(line.split()) == code
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line else out + err

    return run


def test_a_sweep_repeats_learn_and_is_stored(tmp_path):
    lineups, done = [None, [None, "tit-for-tat"], [None, "always-defect"]], []
    settings = {"seeds": 3, "steps": 200_000, "stable": 50_000, "keep": True, "out": tmp_path}
    found = tabrl.sweep("prisoners-dilemma", lineups, measure=lambda r: {"gap": r.gaps()[0]}, **settings)
    runs = found.runs()
    assert runs["profit_gain"][3:].to_list() == [1, 1, 1, 0, 0, 0] and runs["gap"][3:].max() == 0
    alone = tabrl.learn("prisoners-dilemma", lineups[1], steps=200_000, stable=50_000, seed=2)
    assert (runs["steps"][5], runs["converged"][5]) == (alone.steps, alone.converged)
    again = tabrl.sweep(
        "prisoners-dilemma",
        lineups,
        measure=lambda r: {"gap": r.gaps()[0]},
        progress=lambda *counts: done.append(counts),
        **settings,
    )
    assert again.runs().equals(runs) and not done and tabrl.Sweep.load(tmp_path).runs().height == 9
    kept = again.result([alone.players[0].agent, "tit-for-tat"], 2)
    assert np.array_equal(kept.players[0].q, alone.players[0].q) and kept.cycle() == alone.cycle()


def test_the_market_from_the_command(command):
    found = command("sweep pricing --alpha 0.1,0.2 --set beta=1e-4,2e-4 --stable 1e4 --seeds 2 --json "
                    "--metric profit_gain --plot map.png --kind heatmap")  # fmt: skip
    one = command(
        "learn pricing --alpha 0.2 --set beta=1e-4 --stable 1e4 --seed 1 --out m.npz --plot m.png --json"
    )
    (row,) = (row for row in found["table"] if (row["alpha"], row["beta"], row["seed"]) == (0.2, 1e-4, 1))
    assert one["converged"] and (row["steps"], row["profit_gain"]) == (one["steps"], one["profit_gain"])
    assert [row["gap"] for row in command("show m.npz --by player --json")["table"]] == one["gaps"]
    assert len(command("show m.npz --deviate 1 --json")["table"]) == 2 * 16
    assert command("learn pricing --resume m.npz --steps 10 --json")["steps"] == one["steps"] + 10


def test_playing_solving_and_evaluating(command):
    assert command("solve nim --out best.npz --json")["estimate"]["value"] == -1
    scores = command("evaluate nim --player uniform --player best.npz --json")["players"]
    assert [score["value"] for score in scores] == pytest.approx([-1, 1])
    said = command("play nim --arg heaps=[1,2]", "7 7\n(1, 1)\n0 1\n1 1\n")
    assert "not one of your moves" in said and "you earned 1, player 1 -1" in said
    command("learn tic-tac-toe --steps 1000 --out t.npz")
    assert "Player 0 plays" in command("play t.npz --seat 1", "quit\n")
    said = command("play prisoners-dilemma --policy always-defect", "cooperate\ndefect\n")
    assert "you earned 1, player 1 6" in said
    assert "--player is for a game" in command("learn forest --player sarsa", code=2)
    assert "needs 2 agents" in command("learn nim --player sarsa", code=2)
