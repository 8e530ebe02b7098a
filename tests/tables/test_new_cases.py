"""New rows find the labels of the table that was read before."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabrl
from tabrl.errors import LogError
from tabrl.problems.spaces.columns import Combinations
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.results.frames import write_table
from tabrl.tables.cases import read_cases


@pytest.fixture
def states():
    past = {"age": [20, 30, 70], "zip": ["007", "=1", "NA"], "price": [9.5, 1200, 9.5], "r": [0] * 3}
    columns = ["age", "zip", "price"]
    log = tabrl.read_log(past, state=columns, reward="r", ends="terminal", bins={"age": [25, 65]}, keep="NA")
    return labels_from_json(json.loads(json.dumps(log.states.to_json())))


def test_each_column_is_matched_on_its_own(states, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(
        "Id;Age;ZIP;Price;Spent\n01;24,5;007;9,5;1.50\n02;65;007;1.200,0;2\n\n03;;NA;3;\n04;90;7;;-1\n"
    )
    expected = [[0, 0, 0], [2, 0, 1], [-1, 2, -1], [2, -1, -1]]
    frame, codes = read_cases(path, states.parts)
    assert codes.tolist() == expected
    assert frame.select("Id", "ZIP", "Spent").row(0) == ("01", "007", 1.5)
    assert states.indices(codes).tolist() == [0, -1, -1, -1]
    new = {"age": [24.5, 65, None, 90], "zip": ["007", "007", "NA", "7"], "price": [9.5, 1200, 3, None]}
    for source in (new, pd.DataFrame(new), pl.DataFrame(new, strict=False).lazy()):
        assert read_cases(source, states.parts)[1].tolist() == expected
    assert states.codes_of({"age": 65, "zip": "007", "price": 1200, "more": 0}) == (2, 0, 1)
    with pytest.raises(LogError, match="row 2, column 'age': 'old' is not a finite number"):
        read_cases(new | {"age": ["1", "old", "3", "4"]}, states.parts)


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet"])
def test_a_written_table_of_labels_is_read_back(states, tmp_path, name):
    write_table(pl.DataFrame(states.columns("state")), tmp_path / name)
    assert states.indices(read_cases(tmp_path / name, states.parts)[1]).tolist() == [0, 1, 2]


def test_labels_as_format_2_saves_them():
    columns = [{"name": "age", "edges": [25.0, 65.0]}, {"name": "zip", "labels": ["007", "NA"]}]
    labels = labels_from_json({"columns": columns, "codes": [[0, 2], [1, 0]]})
    assert list(labels) == [("[-inf, 25)", "NA"), ("[65, inf)", "007")]
    assert [labels.find(case) for case in ((80, "007"), (30, "007"))] == [1, -1]
    with pytest.raises(ValueError, match="do not match"):
        labels_from_json({"columns": columns, "codes": [[0, 3], [1, 0]]})


def test_any_labels_have_columns():
    labels = tabrl.make("blackjack").states
    found = Combinations.of(labels)
    assert found.names == ["sum", "dealer", "ace"] and list(found) == list(labels)


def test_many_columns_do_not_overflow_the_key():
    columns = {f"x{n}": np.random.default_rng(n).integers(1000, size=300) for n in range(12)}
    bins = dict.fromkeys(columns)
    log = tabrl.read_log(
        columns | {"r": [0] * 300}, state=list(columns), reward="r", ends="terminal", bins=bins
    )
    assert [log.states[state] for state in log.state] == list(zip(*columns.values(), strict=True))
    assert np.array_equal(log.states.indices(read_cases(columns, log.states.parts)[1]), log.state)


def test_reading_cases_needs_no_numba():
    code = "import sys, tabrl.tables.cases; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
