"""How rows become episodes: cut-offs, clusters, gaps, copies, and Minari's datasets."""

import json

import gymnasium
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import tabrl
from tabrl.cli import build
from tabrl.errors import FileError, LogError, SettingError
from tabrl.logs.steps import END, UNSEEN


def read(columns, **options):
    return tabrl.read_log(columns, **{"reward": "r"} | options)


def shape(log):
    return log.first.tolist(), log.finished.tolist()


def test_time_outs_cut_episodes_off():
    rows = {
        "s": [0, 1, 0, 1, 0, 1],
        "r": [0] * 6,
        "terminals": [0, 0, 0, 1, 0, 1],
        "timeouts": [0, 1, 0, 0, 0, 1],
    }
    log = read(rows, state="s", done="terminals", truncated="timeouts")
    assert shape(log) == ([0, 2, 4, 6], [False, True, True])
    assert log.successor.tolist() == [1, UNSEEN, 1, END, 1, END]
    with pytest.raises(LogError, match=r"row 2, column 'timeouts'.*as truncated"):
        read(rows, state="s", done="terminals")
    assert shape(read(rows, state="s", truncated="timeouts")) == ([0, 2, 6], [False, False])
    assert shape(read(rows | {"e": [0, 0, 1, 1, 2, 2]}, episode="e", truncated="timeouts"))[1] == [0, 1, 0]
    with pytest.raises(LogError, match=r"row 2, column 'timeouts'.*later rows"):
        read(rows | {"e": [0] * 6}, episode="e", truncated="timeouts")


def test_a_done_column_that_may_include_the_cut_offs():
    rows = {"r": [0] * 6, "done": [1] * 6, "cut": [0] + [1] * 5}
    with pytest.raises(LogError, match="may include the cut-offs"):
        read(rows, done="done", truncated="cut")
    assert [read(rows, done="done", truncated="cut", ends=how).cut_off for how in ("terminal", "cutoff")] == [
        0,
        5,
    ]


def test_all_columns_follow_the_rows():
    rows = {
        "e": [2, 1, 1],
        "t": [5, 9, 7],
        "shop": ["b", "a", "a"],
        "x": [0.5, 2.5, 1.5],
        "y": [None, 3.5, 2.5],
    }
    columns = {"state": "x", "next_state": "y", "episode": "e", "time": "t", "cluster": "shop", "cost": "c"}
    log = tabrl.read_log(rows | {"c": [3, 2, 0]}, **columns, bins={"x": [1, 2]}, ends="cutoff")
    assert (log.time.tolist(), log.cluster.tolist(), log.costs) == ([7, 9, 5], [0, 0, 1], True)
    assert str(log.reward.tolist()) == "[0.0, -2.0, -3.0]"
    np.testing.assert_equal([log.raw["x"], log.raw_next["x"]], [[1.5, 2.5, 0.5], [2.5, 3.5, np.nan]])
    with pytest.raises(LogError, match=r"row 3, column 'shop'.*row 2 of the same episode"):
        read(rows | {"r": [0] * 3, "shop": list("abc")}, episode="e", cluster="shop", ends="cutoff")
    for both in ({"reward": "c"}, {"cost": None}):
        with pytest.raises(SettingError, match=r"reward.*cost"):
            tabrl.read_log(rows, **columns | both, ends="cutoff")


GAPPY = {
    "e": [1] * 4 + [2] * 2,
    "t": [1, 2, 3, 4, 1, 2],
    "s": list("abcdab"),
    "a": list("xxyxxx"),
    "r": range(6),
}


def dropping(column, ends, **options):
    cells = [None if row == 2 else cell for row, cell in enumerate(GAPPY[column])]
    roles = {"state": "s", "action": "a", "episode": "e", "time": "t", "missing": "drop"}
    return read(GAPPY | {column: cells}, **roles | options, ends=ends)


@pytest.mark.parametrize("column", "esar")
def test_a_dropped_row_joins_nothing_and_ends_nothing(column):
    landing = None if column == "s" else "c"
    log = dropping(column, "terminal")
    assert log.to_frame()["next_s"].to_list() == ["b", landing, "b", None]
    assert (shape(log), log.dropped, list(log.actions)) == (([0, 2, 4], [False, True]), 2, ["x"])
    # Where nothing ends, what follows the gap is as good a start as any.
    log = dropping(column, "cutoff")
    assert (log.reward.tolist(), log.first.tolist(), log.dropped) == ([0, 1, 3, 4, 5], [0, 2, 3, 5], 1)


def test_last_rows_that_only_show_the_outcome():
    rows = {"e": [1, 1, 1, 2, 2], "s": ["a", "b", "won", "a", "lost"], "a": [0, 1, None, 1, None]}
    options = {"state": "s", "action": "a", "episode": "e", "ends": "terminal", "missing": "drop"}
    log = read(rows | {"r": [0, 5, None, -1, 0]}, **options)
    assert (shape(log), log.reward.tolist(), list(log.states)) == (
        ([0, 2, 3], [1, 1]),
        [0, 5, -1],
        ["a", "b"],
    )
    with pytest.raises(LogError, match=r"row 3, column 'a'.*leave no endings"):
        read(rows | {"r": [0, 0, 5, 0, -1]}, **options)


def test_an_episode_that_cannot_be_ordered_goes_whole():
    assert dropping("t", "terminal").reward.tolist() == [4, 5]
    for role in ("state", "action", "episode", "time", "done", "propensity", "cluster"):
        with pytest.raises(LogError, match="no rows left"):
            read({"x": [None, None], "r": [0, 1]}, **{role: "x"}, ends="terminal", missing="drop")


def clicks(rows, days, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"t": np.sort(rng.integers(days, size=rows)), "a": rng.integers(2, size=rows)}
    return pl.DataFrame(columns | {"r": rng.integers(2, size=rows)})


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("days", [10, 10**6])
def test_a_file_that_repeats_as_a_whole(copies, days):
    again = pl.concat([clicks(300, days)] * copies)
    for frame in (again, again.sort("t"), again.sample(fraction=1, shuffle=True, seed=0)):
        with pytest.raises(LogError, match=rf"repeats.* {copies} times"):
            read(frame, action="a", time="t", ends="terminal")
    for options in ({}, {"episode": "t"}):
        with pytest.raises(LogError, match="row 301: the file repeats"):
            read(again, action="a", ends="terminal", **options)


def test_equal_rows_under_a_coarse_time_are_ordinary():
    for seed in range(20):
        assert len(read(clicks(400, 1 + seed, seed), action="a", time="t", ends="terminal")) == 400
    assert len(read({"a": [0, 1] * 500, "r": [3, 4] * 500}, action="a", ends="terminal")) == 1000


MACHINE = "state,action,next_state,probability,reward\n"
MACHINE += "good,run,good,.5,10\ngood,run,{},.5,10\nworn,fix,good,1,-100\n"


def test_a_models_endings_are_no_slips_and_are_listed(tmp_path):
    path = tmp_path / "machine.csv"
    for slip in ("Worn", "worn.", "wo rn"):
        path.write_text(MACHINE.format(slip))
        with pytest.raises(LogError, match=f"row 3, column 'next_state': '{slip}' is nearly 'worn'"):
            tabrl.read_model(path)
    path.write_text(MACHINE.format("wron"))
    assert "inferred ending: 'wron'" in repr(tabrl.read_model(path))
    assert "inferred ending: 'wron'" in CliRunner().invoke(build(), f"solve {path} --gamma 0.9").stdout
    path.write_text(MACHINE.format("worn").replace("reward", "price").replace(".5", "1/2"))
    solution = tabrl.solve(tabrl.read_model(path, cost="price"), gamma=0)
    assert (solution.value("good"), solution.value("worn")) == (-10, 100)


def test_the_command_takes_every_option(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("y,m,shop,v,a,c,end,cut\n1,2,x,1.1,NA,$1,1,0\n2,1,y,1.10,no,$2,1,0\n1,1,y,1.1,no,,1,0\n")
    options = "--state v --text v --action a --keep NA --cost c --time y,m --cluster shop --done end"
    run = CliRunner().invoke(build(), f"fit {path} {options} --truncated cut --missing drop --gamma 1 --json")
    assert json.loads(run.stdout)["steps"] == 2
    assert "1 of 3 rows were dropped" in run.stderr


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """Two episodes, of which the second is cut off."""
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def dataset(space, observed):
        episodes = [
            minari.data_collector.EpisodeBuffer(
                observations=observed(np.array(cells)),
                actions=np.array([1, 0]),
                rewards=[0.0, reward],
                terminations=[False, ended],
                truncations=[False, not ended],
            )
            for cells, reward, ended in (([0, 1, 3], 1.0, True), ([0, 1, 2], 0.5, False))
        ]
        with pytest.warns(UserWarning):  # of missing metadata, such as an author
            return minari.create_dataset_from_buffers(
                "walk-v0", episodes, observation_space=space, action_space=gymnasium.spaces.Discrete(2)
            )

    return dataset


def test_a_minari_dataset(dataset, tmp_path):
    made = dataset(gymnasium.spaces.Discrete(4), lambda cells: cells)
    for source in (made, "minari:walk-v0", tmp_path / "walk-v0"):
        log = tabrl.read_log(source)
        assert shape(log) == ([0, 2, 4], [True, False])
        steps = log.to_frame().select("observation", "action", "next_observation", "reward").rows()
        assert steps == [(0, 1, 1, 0), (1, 0, None, 1), (0, 1, 1, 0), (1, 0, 2, 0.5)]
    assert (
        json.loads(CliRunner().invoke(build(), "fit minari:walk-v0 --gamma 0.9 --json").stdout)["steps"] == 4
    )
    with pytest.raises(FileError, match="minari download other-v0"):
        tabrl.read_log("minari:other-v0")
    about = tmp_path / "walk-v0/data/metadata.json"
    about.write_text(about.read_text().replace('"observation_space"', '"other"'))
    with pytest.raises(FileError, match="would run the code"):
        tabrl.read_log("minari:walk-v0")


def test_a_minari_dataset_of_vectors(dataset):
    made = dataset(gymnasium.spaces.Box(-9, 9, (2,)), lambda cells: np.float32([cells / 10, -cells]).T)
    log = tabrl.read_log(made, bins={"observation_0": [0.05]})
    assert tabrl.fit(log, gamma=0.9, method="model").policy(np.float32([0.07, -1])) == 0
    assert list(tabrl.read_log(made, state="observation_1").states) == [-2, -1, 0]
