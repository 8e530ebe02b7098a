"""The command, as a user types it."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import tabrl
from tabrl.cli import learn, main
from tabrl.learning.agents.names import BY_NAME


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def command(line, status=0):
        found = main(line.split())
        out, err = capsys.readouterr()
        assert found == status, err
        return json.loads(out) if "--json" in line and not status else err if status else out

    return command


def test_learn_show_evaluate_and_continue(run):
    text = run("learn FrozenLake-v1 --agent q-learning --steps 2e6 --seed 0 --out lake.npz")
    assert "0.7402 (exact) at gamma 1.0, within 100 steps" in text and "← ↑ ↑ ↑" in text
    assert "H → ↓ G" in run("show lake.npz")
    assert run("evaluate FrozenLake-v1 lake.npz --time-limit none --json")["value"] == pytest.approx(14 / 17)
    assert "0.7402 (exact)" in run("evaluate FrozenLake-v1 --policy lake.npz")
    facts = run("predict FrozenLake-v1 --policy lake.npz --gamma 0.99 --method monte-carlo --seed 0 --json")
    assert facts["learned_start_value"] == pytest.approx(0.54202593, abs=0.01)

    run("show lake.npz --out lake.csv")
    rows = list(csv.DictReader(Path("lake.csv").read_text().splitlines()))
    assert [int(row["action"]) for row in rows[:4]] == [0, 3, 3, 3] and len(rows) == 16
    assert len(run("show lake.npz --by action --json")["table"]) == 64
    assert run("learn FrozenLake-v1 --resume lake.npz --steps 5 --out lake.npz --json")["steps"] == 2_000_005


def test_options_mean_what_they_do_in_python(run):
    options = "--alpha Power(0.5) --epsilon Linear(1,0.1,over=1e3) --initial 1 --set lam=0.3"
    options += " --arg is_slippery=false --episodes 200"
    run(f"learn FrozenLake-v1 --agent sarsa-lambda {options} --seed 3 --gamma 0.9 --out run.npz")
    agent = tabrl.SarsaLambda(alpha=tabrl.Power(0.5), epsilon=tabrl.Linear(1, 0.1, 1000), initial=1, lam=0.3)
    expected = tabrl.learn(
        tabrl.make("FrozenLake-v1", is_slippery=False), agent, episodes=200, seed=3, gamma=0.9
    )
    assert np.array_equal(tabrl.load("run.npz").q, expected.q)


def test_the_help_names_every_agent():
    assert all(name in learn.AGENTS for name, kind in BY_NAME.items() if kind.controls)


def test_the_users_own_problem_and_policy(run):
    Path("my_shop.py").write_text(
        "from worlds import Scripted\n"
        "def build(pay=1):\n    return Scripted(lambda s, a: (0, 1 / pay, True, False))\n"
        "def policy(state):\n    return 0\n"
    )
    assert run("learn my_shop:build --agent sarsa --steps 9 --json")["ran_on"] == "python step"
    assert (
        run("evaluate my_shop.py:build --arg pay=4 --policy my_shop:policy --episodes 5 --json")["value"]
        == 0.25
    )
    assert "Did you mean 'build'" in run("learn my_shop:built", 2)
    with pytest.raises(ZeroDivisionError):
        run("learn my_shop:build --arg pay=0 --agent sarsa")


def test_tables_as_logs_and_models(run):
    Path("moves.csv").write_text("state,action,next_state,probability,reward\nA,go,B,1,2\nB,go,end,1,3\n")
    assert "Wrote" in run("solve moves.csv --gamma 1 --out best.npz")
    assert tabrl.load("best.npz").value("A") == 5
    columns = "--state state --action action --next-state next_state --reward reward --ends terminal"
    run(f"predict moves.csv {columns} --gamma 0.5 --out values.npz")
    assert tabrl.load("values.npz").value("A") == 3.5
    assert "no estimate" in run(f"evaluate moves.csv best.npz {columns}")
    assert "overwrite" in run("solve moves.csv --gamma 1 --out moves.csv", 2)


def test_sweep(run):
    line = "sweep FrozenLake-v1 --agent q-learning --alpha 0.1,0.3 --epsilon 0.1,0.9"
    line += " --seeds 3 --steps 1e4 --out runs"
    facts = run(f"{line} --plot map.png --kind heatmap --json")
    assert facts["runs"] == 12 and {(row["alpha"], row["epsilon"]) for row in facts["ranking"]} == {
        (alpha, epsilon) for alpha in (0.1, 0.3) for epsilon in (0.1, 0.9)
    }
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert "ranked by td_error" in run(f"{line} --metric td_error")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("learn FrozenLak-v1", "FrozenLake-v1"),
        ("learn CartPole-v1 --observe 3,3", "the observation has 4"),
        ("learn FrozenLake-v1 --agent sarza", "'sarsa'"),
        ("learn FrozenLake-v1 --agent sarsa --alpha 7", "alpha"),
        ("learn FrozenLake-v1 --agent sarsa --alpha __import__('os')", "Unknown setting"),
        ("learn FrozenLake-v1 --alpha 0.1", "name an agent"),
        ("learn FrozenLake-v1 --steps many", "steps"),
        ("learn FrozenLake-v1 --stepz 3", "--steps"),
        ("learn FrozenLake-v1 --arg slippy=1", "slippy"),
        ("learn FrozenLake-v1 --steps 1e15 --out no/such/folder.npz", "Cannot write"),
        ("learn FrozenLake-v1 --steps 1e15 --out .", "folder"),
        ("learn FrozenLake-v1 --steps 1e15 --plot picture.bmp", ".png"),
        ("sweep FrozenLake-v1 --steps 1e15 --metric nope", "metric"),
        ("sweep FrozenLake-v1 --steps 1e15 --plot a.png --kind nope", "kind"),
        ("learn FrozenLake-v1 --arg is_slippery=no", "false"),
        ("learn nothing.py:Env", "no file"),
        ("predict FrozenLake-v1", "gamma"),
        ("predict FrozenLake-v1 --state x", "table"),
        ("evaluate FrozenLake-v1", "--policy"),
        ("show missing.npz", "Cannot read"),
        ("learn", "PROBLEM"),
    ],
)
def test_a_mistake_is_one_line(run, line, cause):
    message = run(line, 2)
    assert cause in message and message.count("\n") == 1
