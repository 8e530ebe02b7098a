"""What cells mean: missing values, labels, amounts, times and bins."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.errors import LabelError, LogError, SettingError
from tabrl.tables.bins import bin_of, equally_filled


@pytest.fixture
def file(tmp_path):
    """A CSV file of these columns, and of a reward `r` that numbers the rows."""

    def file(separator=",", **columns):
        rows = len(next(iter(columns.values())))
        pl.DataFrame({"r": range(rows)} | columns).write_csv(tmp_path / "a.csv", separator=separator)
        return tmp_path / "a.csv"

    return file


def read(source, **options):
    if isinstance(source, dict):
        source = {"r": range(len(next(iter(source.values()))))} | source
    return tabrl.read_log(source, **{"reward": "r", "ends": "terminal"} | options)


def states(source, **options):
    log = read(source, state="s", **options)
    return [log.states[state] for state in log.state]


def order(source, **options):
    return read(source, **{"time": "t", "ends": "cutoff"} | options).reward.tolist()


@pytest.mark.parametrize("role", ["action", "state", "episode", "cluster"])
@pytest.mark.parametrize("spelling", ["NA", "NULL", "#N/A", "nan", " n/a ", "\\N"])
def test_missing_labels(file, role, spelling):
    cells = ["a", spelling, "b"]
    for source in (file(x=cells), {"x": cells}):
        with pytest.raises(LogError, match=r"row [23], column 'x': the value is missing.*'drop'.*keep"):
            read(source, **{role: "x"})
        assert len(read(source, **{role: "x"}, keep=spelling.strip())) == 3
        assert read(source, **{role: "x"}, missing="drop").reward.tolist() == [0, 2]


def test_some_words_are_missing_only_among_numbers(file):
    assert states(file(s=["None", "-", "some"])) == ["None", "-", "some"]
    with pytest.raises(LogError, match=r"row 3.*missing \('None'\)"):
        states(file(s=["1", "None", "2"]))
    assert states(file(s=["mail", None]), keep="") == ["mail", ""]


def test_text_is_kept_apart_from_numbers(file, tmp_path):
    versions = ["1.1", "1.10", "1.2"]
    pl.DataFrame({"s": versions, "r": 0}).write_excel(tmp_path / "a.xlsx")
    for source in ({"s": versions}, pd.DataFrame({"s": versions, "r": 0}), tmp_path / "a.xlsx"):
        assert states(source) == versions
    assert states(file(s=versions)) == [1.1, 1.1, 1.2]
    assert states(file(s=versions), text="s") == versions
    assert states({"s": ["1", "10", "2.5"]}) == [1, 10, 2.5]
    assert states({"s": ["1", "1.0"]}) == ["1", "1.0"]
    assert states(file(s=["12E3", "12000"])) == ["12E3", "12000"]
    with pytest.raises(SettingError, match="text names 'r'"):
        states({"s": versions}, text="r")


@pytest.mark.parametrize("base", [10**17, 10**30])
def test_long_identifiers_keep_their_digits(file, base):
    ids = [base + 1, base + 2]
    decimals = pl.Series(list(map(Decimal, ids)), dtype=pl.Decimal(38, 0))
    for source in ({"s": decimals}, {"s": list(map(Decimal, ids))}, {"s": ids}, file(s=list(map(str, ids)))):
        assert read(source, episode="s").episodes == 2
        assert [read(source, state="s").states.find(each) for each in ids] == [0, 1]


def test_identifiers_that_have_lost_digits_are_refused(file):
    for source in (file(e=["5", "1.23457E+14"]), file(e=["5", "1.23457E+17"]), {"e": [5, 1e17 + 1]}):
        with pytest.raises(LogError, match="lost its last digits"):
            read(source, episode="e")
        assert read(source, episode="e", text="e").episodes == 2


@pytest.mark.parametrize("stray", ["low ", "Low.", "LOW", "L ow", "\uff2cow"])
def test_a_near_miss_is_refused(file, stray):
    source = file(s=["Low"] * 1000 + [stray, "High"])
    with pytest.raises(LogError, match=r"row 1002, column 's'.* is nearly 'Low', which occurs 1,000 times"):
        states(source)
    assert len(set(states(source, keep=stray.strip()))) == len(set(states(source, text="s"))) == 3


def test_labels_that_only_look_alike(file):
    different = ["A", "A+", "A-", "1 23", "12 3", "?", "!"]
    assert states(file(s=different)) == different
    boards = [f"{n:06b}".replace("0", " ").replace("1", "X") for n in range(64)]
    assert states(file(s=boards)) == boards
    assert states(file(s=["Low", " Low\u00a0", "Low\u200b", "Low\0"])) == ["Low"] * 4
    assert states({"s": [0.3, 0.1 + 0.2, 1 / 3]}) == [0.3, 0.3, 1 / 3]


def test_the_first_value_does_not_decide_the_type():
    mixed = [np.int64(0), 2.5, 0.9]
    for source in ({"r": mixed}, pd.DataFrame({"r": pd.Series(mixed, dtype=object)})):
        assert read(source).reward.tolist() == [0, 2.5, 0.9]
    assert read({"r": [True, Decimal("2.5"), np.float32(0.9)]}).reward.tolist() == [1, 2.5, 0.9]
    assert read({"r": [1, "2.5"]}).reward.tolist() == [1, 2.5]
    assert states({"s": [1, "far", np.str_("near")]}) == ["1", "far", "near"]


@pytest.mark.parametrize(
    ("written", "amounts"),
    [
        (["$1372.32", "(1500)", "1500-"], [1372.32, -1500, -1500]),
        (["$1,200", "-$5", "$-6", "($7.50)", "$ (8)", " $ -   "], [1200, -5, -6, -7.5, -8, 0]),
        (["1.234,50 €", "−3 €", "12,- €", "4,25 €-"], [1234.5, -3, 12, -4.25]),
        (["CHF 1'200.50", "CHF 3"], [1200.5, 3]),
        (["₹1,23,456.50", "₹5"], [123456.5, 5]),
        (["12.5%", "-3 %", "0"], [0.125, -0.03, 0]),
        (["1.500", "(2)", "\uff11\uff12"], [1.5, -2, 12]),
    ],
)
def test_money(file, written, amounts):
    assert read(file(r=written)).reward.tolist() == amounts
    assert read({"r": written}).reward.tolist() == amounts


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["$5", "€5"], "row 3.*another unit"),
        (["5 €", "1.200 €"], "row 3.*could be 1.2 or 1200"),
        (["5%", "30"], "row 3.*percent sign"),
        *(([cell], "not a finite number") for cell in ("(-5)", "-5-", "1$2", "$", "5k", "1/3", "(5", "1-2")),
    ],
)
def test_amounts_in_doubt(file, written, message):
    with pytest.raises(LogError, match=message):
        read(file(r=written))


@pytest.mark.parametrize(
    ("written", "spelling"),
    [
        (["11.2023", "12.2023", "01.2024"], "%m.%Y"),
        (["30.01", "31.01", "01.02"], "%d.%m"),
        (["2023.8", "2023.9", "2023.10"], "%Y.%m"),
        (["11.23", "12.23", "01.24"], "%m.%y"),
        (["30012024", "31012024", "01022024"], "%d%m%Y"),
        (["112023", "122023", "012024"], "%m%Y"),
    ],
)
def test_dates_that_look_like_numbers(file, written, spelling):
    as_numbers = [] if spelling in ("%Y.%m", "%m.%y") else [{"t": list(map(float, written))}]
    for source in (file(t=written), file(";", t=written), {"t": written}, *as_numbers):
        with pytest.raises(LogError, match=f"a date or a number.*{spelling}"):
            order(source)
        assert order(source, time_format=spelling) == [0, 1, 2]
        assert order(source, time_format="number") == [2, 0, 1]


@pytest.mark.parametrize(
    "times",
    [
        ["0.5", "1.25", "10.1"],
        ["1.5", "2.3", "3.1"],
        ["11/2023", "12/2023", "01/2024"],
        ["2023Q4", "2024-Q1", "Q2 2024"],
        ["2023-W52", "2024-W01", "2024-W10"],
        ["Feb", "March", "Apr"],
        ["30.01.", "31.01.", "01.02."],
        ["2024-01-01 10:00:00", "2024-01-01 10:00:00.250", "2024-01-01 10:00:00.250001"],
        [str(2**60 + n) for n in range(3)],
        ["2024-01-01T10:00:00+02:00", "2024-01-01T09:00:00Z", "2024-01-01T05:00:00-05:00"],
    ],
)
def test_times_are_put_in_order(file, times):
    assert order(file(t=[times[1], times[0], times[2]])) == [1, 0, 2]


@pytest.mark.parametrize(
    "times", [["23:40", "23:50", "00:10"], ["51", "52", "1"], ["30/11", "31/12", "15/01"]]
)
def test_times_that_start_again_need_a_coarser_column(file, times):
    source = file(t=times, coarse=[1, 1, 2])
    with pytest.raises(LogError, match=r"row 4, column 't'.*several columns"):
        order(source)
    assert order(source, time=["coarse", "t"]) == [0, 1, 2]


def test_one_odd_timestamp_among_many(file):
    stamps = (np.datetime64("2024-01-01T00:00:00") + np.arange(3000)).astype(str).tolist()
    stamps[1] = stamps[2] + ".5"
    assert order(file(t=stamps))[:4] == [0, 2, 1, 3]


def test_several_columns_of_time(file):
    source = file(
        day=["02/01/2024", "01/02/2024", "02/01/2024"], clock=["10:00", "8:00", "9:00"], n=[1, 1, 1]
    )
    assert order(source, time=["day", "clock", "n"], time_format="%d/%m/%Y") == [2, 0, 1]
    with pytest.raises(LogError, match="day or the month first"):
        order(source, time=["day", "clock"])


def test_the_types_of_numpy_and_pandas():
    days = np.array(["2024-03-01", "2023-12-01", "2024-01-01"])
    stamps = pd.Series(days.astype("datetime64[s]"))
    shifts = pd.Categorical(["night", "morning", "noon"], ["morning", "noon", "night"], ordered=True)
    for times in (
        *(days.astype(f"datetime64[{unit}]") for unit in ("M", "D", "s", "ns")),
        np.array([3, 1, 2], "timedelta64[m]"),
        stamps,
        stamps.dt.tz_localize("Europe/Paris"),
        stamps.tolist(),
        *(stamps.dt.to_period(unit) for unit in "DWM"),
        pd.Series(days, dtype="string"),
        pd.Series(shifts),
    ):
        assert order({"t": times}) == order(pd.DataFrame({"t": times, "r": range(3)})) == [1, 2, 0]
        assert read({"s": times}, state="s").state.tolist() == [2, 0, 1]
    ages = pd.cut(pd.Series([50, 5, 150]), [0, 9, 100, 200])
    log = read({"s": ages}, state="s")
    assert list(log.states) == ["(0, 9]", "(9, 100]", "(100, 200]"] and log.states.find(ages[0]) == 1
    assert states(pd.DataFrame({"s": ["a", "b"], "r": 0}).set_index("s")) == ["a", "b"]
    assert states([{"s": "a", "r": 0}, {"s": "b", "r": 1}]) == ["a", "b"]
    masked = np.ma.array([2**60 + 1, 7], mask=[0, 1])
    for gappy in (pd.Series([2**60 + 1, None], dtype="Int64"), masked):
        assert states({"s": gappy}, missing="drop") == [2**60 + 1]
    with pytest.raises(LogError, match="lengths differ"):
        read({"s": [1], "r": [1, 2]}, state="s")
    with pytest.raises(LogError, match="one number, date or text"):
        states({"s": [(1, 2), (3, 4)]})


@pytest.mark.parametrize(
    ("column", "raw", "bins"),
    [
        (pl.Series([Decimal("9.99"), Decimal("20.00")]), [Decimal("9.99"), 9.99, "9.99"], None),
        (pl.Series([0.1, 0.7], dtype=pl.Float32), [0.1, np.float32(0.1), 0.3 - 0.2], None),
        (pl.Series([0.7, 0.2], dtype=pl.Float32), [0.7, np.float32(0.7), Decimal(99), "[0.7, inf)"], [0.7]),
        (["9.90", "10.00"], ["9.90", 9.9], None),
        (["true", "false"], [True, np.True_], None),
        (["2024-01-05", "2024-01-06"], [date(2024, 1, 5), np.datetime64("2024-01-05")], None),
        ([datetime(2024, 1, 5), datetime(2024, 1, 6)], [pd.Timestamp("2024-01-05")], None),
    ],
)
def test_a_policy_takes_raw_values(tmp_path, column, raw, bins):
    log = read({"s": column, "a": ["first", "second"]}, state="s", action="a", bins=bins and {"s": bins})
    tabrl.fit(log, gamma=1, method="model").save(tmp_path / "fit.npz")
    policy = tabrl.load(tmp_path / "fit.npz").policy
    assert [policy(value) for value in raw] == ["first"] * len(raw)
    for unknown in ("other", float("nan"), None, [1, 2], {"x": 1}):
        with pytest.raises(LabelError):
            policy(unknown)


def test_a_common_value_does_not_collapse_the_bins():
    """Collecting pays 1 more in both groups, but is tried mostly on debtors, who pay 10 less."""
    rows = [(0, "wait", 10)] * 540 + [(0, "collect", 11)] * 60 + [(500, "wait", 0)] * 40
    rows += [(500, "collect", 1)] * 360
    frame = pl.DataFrame(rows, ["debt", "a", "r"], orient="row")
    log = read(frame, state="debt", action="a", bins={"debt": 2})
    assert list(log.states) == ["[-inf, 500)", "[500, inf)"]
    policy = tabrl.fit(log, gamma=1, seed=0).policy
    assert policy(0) == policy(500) == "collect"
    assert equally_filled(np.array([0] * 70 + list(range(1, 31)), float), 4) == [1, 11, 21]
    assert equally_filled(np.array([99] * 70 + list(range(30)), float), 4) == [10, 20, 99]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.integers(1, 10) | st.integers(1, 1000), min_size=1, max_size=30), st.integers(2, 12))
def test_every_bin_asked_for_is_filled(sizes, count):
    values = np.repeat(np.arange(len(sizes), dtype=float), sizes)
    filled = np.bincount(bin_of(values, equally_filled(values, count)))
    assert len(filled) == min(count, len(sizes)) and filled.all()
