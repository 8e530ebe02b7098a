import json

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

import tabrl
from tabrl.cli.fit import fit as verb
from tabrl.errors import SettingError
from tabrl.plots.logs import draw_fit


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(n % 50 + 0.5, "=1+1" if n % 4 else "wait", n % 4 > 0) for n in range(400)]
    pl.DataFrame(rows, ["age", "offer", "sold"], orient="row").write_csv("offers.csv")
    app = typer.Typer()
    app.command()(verb)
    columns = "offers.csv --state age --bins age=25, --action offer --reward sold --ends terminal --gamma 1"
    return lambda more: CliRunner().invoke(app, f"{columns} --seed 0 {more}", catch_exceptions=False).stdout


def test_the_summary_and_the_table(fit):
    assert "is better than what was done" in fit("--out policy.csv")
    table = pl.read_csv("policy.csv")
    assert table.select("age", "offer").rows() == [("[-inf, 25)", "'=1+1"), ("[25, inf)", "'=1+1")]
    assert table["action_visits"].sum() == 300
    assert json.loads(fit("--json"))["gain"]["value"] == pytest.approx(0.25, abs=0.02)


def test_the_log_is_never_overwritten(fit):
    with pytest.raises(SettingError, match="overwrite"):
        fit("--out offers.csv")


def test_a_saved_fit_can_be_drawn(fit):
    fit("--out fit.npz")
    _, values, _, coverage = draw_fit(tabrl.load("fit.npz")).axes
    assert values.lines[1].get_xdata()[0] == pytest.approx(0.75)
    assert sum(bar.get_height() for bar in coverage.patches) == pytest.approx(100)
