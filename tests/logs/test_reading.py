import gzip
import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.errors import FileError, LogError, ProblemError, SettingError
from tabrl.logs.transitions import read_model

CLEAN = "trip,day,seats,price,revenue\n1,1,12,low,0.5\n1,2,11,high,1200.25\n1,10,9,low,0\n2,1,12,high,-3\n"
COLUMNS = {"state": "seats", "action": "price", "reward": "revenue", "episode": "trip", "time": "day"}
STEPS = [(12, "low", 11, 0.5), (11, "high", 9, 1200.25), (9, "low", None, 0.0), (12, "high", None, -3.0)]
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, name="sales.csv", columns=COLUMNS, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tabrl.read_log(tmp_path / name, **({"ends": "terminal"} | columns | options))

    return read


def steps(log):
    return log.to_frame().select(pl.nth(0, 1, 2), "reward").rows()


def with_days(*days):
    rows = [f'1,"{day}",{row.split(",", 2)[2]}' for day, row in zip(days, ROWS, strict=False)]
    return "\n".join([HEADER, rows[2], f'2,"{days[0]}",12,high,-3', rows[0], rows[1]])


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "mark and windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separator named": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by trip\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "header case": CLEAN.replace("seats,price", " Seats ,PRICE"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",low", ', "low"').replace(",0.5", ', "0.5"'),
    "whole floats": CLEAN.replace("2,1,12,", "2,1.0,12.0,"),
    "out of order": "\n".join([HEADER, *reversed(ROWS)]),
    "iso dates": with_days("2023-12-31", "2024-01-02 09:00", "2024-01-02T10:00:00"),
    "day first": with_days("30.01.2024", "2.2.2024", "01.03.2024"),
    "month first": with_days("9/30/24", "10/2/24", "1/5/25"),
    "month names": with_days("Jan 9, 2024", "Feb 1, 2024", "Apr 1, 2024"),
    "clock": with_days("9:05", "10:00", "23:59"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form):
    log = read(SAVED[form])
    assert steps(log) == STEPS
    assert type(log.states[0]) is int


def test_other_sources(read, tmp_path):
    frame = pl.read_csv(CLEAN.encode())
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_excel(tmp_path / "a.xlsx", position="B3")
    frame.write_ipc(tmp_path / "a.feather")
    frame.write_ndjson(tmp_path / "a.jsonl")
    data = frame.to_dict(as_series=False)
    for source in (
        tmp_path / "a.parquet",
        tmp_path / "a.xlsx",
        tmp_path / "a.feather",
        tmp_path / "a.jsonl",
        frame,
        frame.lazy(),
        data,
        pd.DataFrame(data),
    ):
        assert steps(tabrl.read_log(source, **COLUMNS, ends="terminal")) == STEPS
    assert steps(read(gzip.compress(CLEAN.encode()), "a.csv.gz")) == STEPS
    assert steps(read(CLEAN.encode("utf-16"), encoding="utf-16")) == STEPS
    assert steps(pickle.loads(pickle.dumps(read(CLEAN)))) == STEPS


def test_workbooks_keep_digits_dates_and_row_numbers(tmp_path):
    path, days = tmp_path / "a.xlsx", [date(2024, 2, 1), date(2024, 1, 2)]
    pl.DataFrame({"day": days, "r": [1e-12, 1 / 3], "gap": [1, None]}).write_excel(path, position="A3")
    assert tabrl.read_log(path, reward="r", time="day", ends="cutoff").reward == pytest.approx(
        [1 / 3, 1e-12], 1e-14, 0
    )
    with pytest.raises(LogError, match="row 5, column 'gap'"):
        tabrl.read_log(path, reward="gap", ends="cutoff")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1200.25", ""), "row 3, column 'revenue': the value is missing"),
        (
            "Title\n" + CLEAN.replace("\n1,10,9,low,0", "\n\n1,10,9,low,n/a"),
            "row 6, column 'revenue': .*'n/a'",
        ),
        (CLEAN.replace("1200.25", "inf"), "row 3, column 'revenue'"),
        (CLEAN.replace(",11,", ",NA,"), "row 3, column 'seats': the value is missing"),
        (CLEAN + "Total,0,44,all,1197.75\n", "row 6, column 'trip': .* totals"),
        (CLEAN + "1,2,11,high,5\n", "row 6, column 'day': this step is logged twice, also in row 3"),
        (CLEAN.replace("revenue", "revenues"), "no column 'revenue'. Did you mean 'revenues'"),
        (CLEAN.replace("1200.25", "1200,25"), "row 3: 6 fields"),
        (CLEAN.replace("high,-3", '"high,-3'), "row 5: a quotation mark"),
        (CLEAN.replace("0.5", "1").replace("1200.25", '"1,200"'), "row 3.* could be 1200 or 1.2"),
        (with_days("01/02/2024", "02/01/2024", "03/01/2024"), "day or the month first"),
        (with_days("23-12-30", "24-01-05", "24-01-06"), "first, or the year"),
        (CLEAN + CLEAN, "row 6.*the header comes again"),
        (CLEAN.replace("low", "$9").replace("high", "$9.00"), "is nearly"),
        (CLEAN.replace("trip,day", "trip,trip"), "both called 'trip'"),
        (HEADER, "no rows"),
        ("", "no column"),
    ],
)
def test_broken_files_are_named_by_row_and_column(read, content, message):
    with pytest.raises(LogError, match=f"sales.csv.*{message}"):
        read(content)


def test_options_settle_doubt(read):
    assert read(CLEAN.replace("0.5", "1").replace("1200.25", '"1,200"'), decimal=".").reward[1] == 1200
    assert steps(read(with_days("01/02/2024", "02/01/2024", "03/01/2024"), time_format="%m/%d/%Y")) == STEPS


def test_unreadable_files(read, tmp_path):
    with pytest.raises(FileError, match=r"row 2.*encoding"):
        read(CLEAN.replace("low", "réduit").encode("cp1252"))
    for name in ("a.parquet", "a.xlsx", "a.csv.gz", "a.feather", "a.jsonl"):
        with pytest.raises(FileError, match=name):
            read(CLEAN, name)
    with pytest.raises(FileError, match="No such file"):
        tabrl.read_log(tmp_path / "none.csv", reward="r", ends="cutoff")


def test_a_late_value_decides_the_type(read):
    columns = {"state": "s", "reward": "r"}
    log = read("s,r\n" + "7,0\n" * 30_000 + "7,0.5\n", columns=columns)
    assert (log.reward[-1], list(log.states)) == (0.5, [7])
    assert list(read("s,r\n" + "7,0\n" * 30_000 + "007,0\n", columns=columns).states) == ["007", "7"]
    assert list(read(f"s,r\n{2**60},0\n{2**60 + 1},0", columns=columns).states) == [2**60, 2**60 + 1]


def test_how_episodes_are_found():
    data = {"s": [1, 2, 1, 2], "n": [2, "end", 2, 1], "d": ["no", "yes", "no", "no"], "r": [0, 1, 0, 0]}

    def shape(**options):
        log = tabrl.read_log(data, state="s", reward="r", **options)
        return log.first.tolist(), log.finished.tolist()

    assert shape(ends="terminal") == ([0, 1, 2, 3, 4], [True] * 4)
    assert shape(ends="cutoff") == ([0, 4], [False])
    assert shape(done="d") == shape(done="d", next_state="n") == ([0, 2, 4], [True, False])
    assert shape(next_state="n", ends="terminal") == ([0, 2, 4], [True, True])
    with pytest.raises(SettingError, match=r"terminal.*cutoff"):
        shape()
    with pytest.raises(LogError, match="row 2, column 'n'"):
        shape(next_state="n", ends="cutoff")
    data["e"] = [0] * 4
    with pytest.raises(LogError, match=r"row 2, column 'd'.*later rows"):
        shape(done="d", episode="e")
    with pytest.raises(LogError, match=r"row 2, column 'n'.*next step"):
        shape(next_state="n", episode="e", ends="terminal")


def test_continuous_columns_need_bins():
    data = {"x": np.linspace(0.01, 0.99, 100), "r": np.zeros(100)}
    with pytest.raises(LogError, match=r"'x'.*bins"):
        tabrl.read_log(data, state="x", reward="r", ends="terminal")
    for bins, counts in ((4, [25] * 4), ([0.5, 2], [50, 50]), (None, [1] * 100)):
        log = tabrl.read_log(data, state="x", reward="r", ends="terminal", bins={"x": bins})
        assert np.bincount(log.state).tolist() == counts
    log = tabrl.read_log(data, state="x", reward="r", ends="terminal", bins={"x": [0.5, 2]})
    assert list(log.states) == ["[-inf, 0.5)", "[0.5, 2)"]


def test_too_many_pairs_are_refused():
    ids = np.arange(20_000)
    with pytest.raises(ProblemError, match="limit"):
        tabrl.read_log({"s": ids, "a": ids, "r": ids}, state="s", action="a", reward="r", ends="terminal")


STEP = st.tuples(st.integers(-2, 10**12), st.sampled_from(["a", "b, c", 'd"e']), st.floats(-1e6, 1e6))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.lists(STEP, min_size=1, max_size=12), min_size=1, max_size=4), st.randoms())
def test_any_order_of_rows_gives_the_episodes_back(tmp_path_factory, episodes, random):
    rows = [(e, t, *step) for e, episode in enumerate(episodes) for t, step in enumerate(episode)]
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    pl.DataFrame(random.sample(rows, len(rows)), list("etxyr"), orient="row").write_csv(path)
    log = tabrl.read_log(path, state=["x", "y"], reward="r", episode="e", time="t", ends="cutoff")
    assert log.to_frame().select("episode", "step", "x", "y", "reward").rows() == rows


def test_a_recording_survives_a_file(tmp_path):
    log = tabrl.record("forest", steps=300, seed=0)
    assert (len(log), set(log.propensity)) == (300, {0.5})
    assert "300 steps" in repr(log)
    frame = log.to_frame()
    state, action, next_state = frame.columns[:3]
    again = tabrl.read_log(
        frame, state=state, action=action, next_state=next_state, reward="reward", done="done"
    )
    assert steps(again) == steps(log)


TABLE = (
    "State;Action;Next state;Probability;Reward\nin;stay;in;0,75;4\nin;quit;out;1;10\nin;stay;out;0,25;4\n"
)


def test_a_transition_table(tmp_path):
    path = tmp_path / "dice.csv"
    path.write_text(TABLE)
    result = tabrl.solve(read_model(path), gamma=1)
    assert (result.value("in"), result.policy("in")) == (pytest.approx(4 / 0.25), "stay")
    path.write_text(TABLE.replace("0,25", "0,2"))
    with pytest.raises(LogError, match=r"row 2, column 'Probability'.*'stay' sum to 0\.95"):
        read_model(path)


def test_a_transition_table_with_a_done_column():
    table = {"state": [0, 0], "action": ["go"] * 2, "next_state": [0, 0], "probability": [0.5] * 2}
    table |= {"reward": [1, 1], "done": [False, True]}
    assert tabrl.solve(read_model(table, start=0), gamma=1).value(0) == pytest.approx(2)
    with pytest.raises(LogError, match="row 1, column 'next_state'"):
        read_model(table | {"next_state": [1, 0]})
