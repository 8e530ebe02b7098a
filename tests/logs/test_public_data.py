"""Values known for public logs, which are read from the folder that TABRL_TEST_DATA names."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabrl

DATA = Path(os.environ.get("TABRL_TEST_DATA", ""))
pytestmark = pytest.mark.skipif("TABRL_TEST_DATA" not in os.environ, reason="TABRL_TEST_DATA is not set")


def test_tic_tac_toe():
    """Games from the R package ReinforcementLearning, by Nicolas Pröllochs and Stefan Feuerriegel (MIT)."""
    columns = {"state": "State", "action": "Action", "next_state": "NextState", "reward": "Reward"}
    log = tabrl.read_log(DATA / "tictactoe/games.csv.gz", **columns, ends="terminal")
    assert (len(log), log.episodes) == (406_541, 100_000)
    model = log.to_mdp()
    assert model.start @ tabrl.solve(model, gamma=1).v == pytest.approx(0.973392, abs=1e-6)
    assert model.start @ tabrl.fit(log, gamma=1, method="model").v == pytest.approx(0.973392, abs=1e-6)
    result = tabrl.fit(log, gamma=1, seed=0)
    assert result.logged.value == pytest.approx(0.05449)
    assert result.gain.low > 0.7
    shuffled = replace(log, action=np.random.default_rng(0).permutation(log.action))
    assert tabrl.fit(shuffled, gamma=1, seed=0).gain.low < 0


def test_bus_engines():
    """John Rust's 1987 records, group 4, from OpenSourceEconomics/zurcher-data (MIT)."""
    cost = pl.when(pl.col("decision") == 1).then(-10.075).otherwise(-0.002293 * pl.col("state"))
    frame = pl.read_csv(DATA / "buses/group4.csv").with_columns(reward=cost)
    columns = {"state": "state", "action": "decision", "episode": "Bus_ID", "time": "period"}
    log = tabrl.read_log(frame, **columns, reward="reward", ends="cutoff")
    assert (log.episodes, log.cut_off, log.action.sum()) == (37, 37, 33)
    assert log.to_mdp().landing is None
    assert tabrl.predict(log, gamma=0.9999).v.max() < -1000

    usage = np.bincount(frame["usage"].drop_nulls().cast(int))
    assert usage.tolist() == [1682, 2555, 55]

    def events(state, renew):
        reward = -10.075 if renew else -0.002293 * state
        return [
            (n / usage.sum(), min((0 if renew else state) + i, 89), reward, False)
            for i, n in enumerate(usage)
        ]

    best = tabrl.solve(tabrl.MDP.from_events(0, lambda _: (0, 1), events), gamma=0.9999)
    assert min(state for state in range(90) if best.policy(state)) == 74
    assert best.value(0) == pytest.approx(-1675.1266, abs=1e-3)


def test_fashion_clicks():
    """ZOZO's Open Bandit Dataset sample, from st-tech/zr-obp (Apache-2.0)."""
    columns = {"action": "item_id", "reward": "click", "propensity": "propensity_score"}
    log = tabrl.read_log(DATA / "fashion/thompson.csv.gz", **columns, ends="terminal")
    for method, value in {"importance": 0.00300863, "weighted": 0.00318942}.items():
        estimate = tabrl.evaluate(log, "uniform", method=method)
        assert estimate.value == pytest.approx(value, abs=1e-8)
        assert estimate.details["effective_sample_size"] == pytest.approx(655.7, abs=0.05)
