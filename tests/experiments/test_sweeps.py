"""Many runs: the same results wherever and however they are made."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import polars as pl
import pytest
from scipy import stats
from worlds import Scripted, stepped

import tabrl

AGENTS = tabrl.variations(tabrl.QLearning, alpha=[0.1, 0.5], epsilon=[0.1, 0.9], initial=1)


def lake(**settings):
    return tabrl.sweep("FrozenLake-v1", AGENTS, **{"seeds": 6, "steps": 5000} | settings)


@pytest.mark.parametrize(
    "budget", [{"steps": 2000}, {"episodes": 50}, {"steps": 300, "episodes": 50}], ids=str
)
@pytest.mark.parametrize("track", [None, "greedy"])
def test_each_run_equals_learn(budget, track):
    frame = tabrl.sweep("FrozenLake-v1", AGENTS[:2], seeds=[9, 3, 4], track=track, **budget).to_frame()
    for agent in AGENTS[:2]:
        for seed in (3, 4, 9):
            alone = tabrl.learn("FrozenLake-v1", agent, seed=seed, track=track, **budget).curve
            assert frame.filter(epsilon=agent.epsilon, seed=seed).select(alone.columns).equals(alone)


def test_workers_and_executors_change_nothing():
    with ThreadPoolExecutor(3) as pool:
        frames = [lake(**where).to_frame() for where in ({"workers": 1}, {"workers": 5}, {"executor": pool})]
    assert frames[0].equals(frames[1]) and frames[0].equals(frames[2])
    assert frames[0].columns[:4] == ["agent", "alpha", "epsilon", "seed"]


def test_python_environments_run_in_processes():
    frame = tabrl.sweep(stepped("FrozenLake-v1"), AGENTS[:1], seeds=4, steps=1000, workers=2).to_frame()
    alone = tabrl.learn(stepped("FrozenLake-v1"), AGENTS[0], seed=3, steps=1000).curve
    assert frame.filter(seed=3).select(alone.columns).equals(alone)
    here = os.getpid()
    elsewhere = Scripted(lambda s, a: (0, float(os.getpid() != here), True, False))
    assert tabrl.sweep(elsewhere, AGENTS[:1], seeds=2, steps=5, workers=2).ranking()["mean"][0] == 1


@pytest.mark.parametrize(("workers", "fault"), [(1, "ZeroDivisionError"), (2, "TerminatedWorkerError")])
def test_one_failing_run_does_not_lose_the_others(workers, fault):
    class Fragile(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            if seed == 2:
                os._exit(1) if workers > 1 else 1 / 0
            return super().reset(seed=seed)

    with pytest.warns(UserWarning, match="1 of 3 runs failed"):
        result = tabrl.sweep(
            Fragile(gym.make("FrozenLake-v1")), AGENTS[:1], seeds=3, steps=50, workers=workers
        )
    assert result.to_frame()["seed"].unique().sort().to_list() == [0, 1]
    assert result.failures["seed"].to_list() == [2] and fault in result.failures["error"][0]


def test_a_sweep_leaves_the_users_class_alone():
    step = Scripted.step
    with ThreadPoolExecutor(1) as pool:
        for where in ({"workers": 1}, {"executor": pool}):
            tabrl.sweep(Scripted(lambda s, a: (0, 1.0, True, False)), AGENTS[:1], seeds=1, steps=5, **where)
    assert Scripted.step is step


def test_if_every_run_fails_the_error_is_raised():
    with pytest.raises(ZeroDivisionError):
        tabrl.sweep(Scripted(lambda s, a: 1 / 0), AGENTS[:1], seeds=2, steps=5, workers=1)


def test_stored_runs_are_not_made_again(tmp_path):
    def made(**settings):
        calls = []
        frame = lake(out=tmp_path, progress=lambda done, total: calls.append(done), **settings).to_frame()
        assert frame.equals(lake(**settings).to_frame())
        return calls

    assert made(seeds=3)[-1] == 12
    assert made(seeds=3) == []
    assert made(seeds=4) == [13, 14, 15, 16]
    assert made(seeds=3, gamma=0.5)[0] <= 3 and made(seeds=3, steps=4000)[0] <= 3
    assert len(pl.read_parquet(tmp_path / "*" / "*.parquet")) == 50 * (16 + 12) + 40 * 12
    for path in tmp_path.glob("*/3-*.parquet"):
        path.write_bytes(b"PAR1")
    with pytest.warns(UserWarning, match="damaged"):
        assert made(seeds=4)[-1] == 16


def test_changed_code_or_data_never_mixes_with_stored_runs(tmp_path):
    def mean(problem):
        return tabrl.sweep(problem, AGENTS[:1], seeds=1, steps=5, workers=1, out=tmp_path).ranking()["mean"][
            0
        ]

    for pay in (1.0, 2.0, 1.0):
        assert mean(Scripted(lambda s, a, pay=pay: (0, pay, True, False))) == pay
        step = lambda s, a, rng: (0, pay, True)  # noqa: B023, E731
        assert mean(tabrl.Simulator(step, lambda rng: 0, states=1, actions=1, compile=False)) == pay
    assert len(list(tmp_path.iterdir())) == 4


def test_bands_and_ranking():
    agents = {
        "a": AGENTS[0],
        "twin": tabrl.QLearning(alpha=0.1001, epsilon=0.1, initial=1),
        "wild": AGENTS[1],
    }
    result = tabrl.sweep("FrozenLake-v1", agents, seeds=12, steps=1e5)
    last = result.to_frame().filter(agent="a", steps=100_000)["mean_return"].to_numpy()
    band = result.means().filter(agent="a").row(-1, named=True)
    assert (band["low"], band["high"]) == pytest.approx(
        stats.t.interval(0.95, 11, last.mean(), stats.sem(last))
    )
    ranking = result.ranking()
    assert ranking["agent"][2] == "wild" and ranking["tied_with"].to_list() == ["2", "1", ""]
    assert result.optimum() == pytest.approx(0.74419029)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "twice"),
        ({"seeds": 10**12}, "too large"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(tabrl.TabrlError, match=cause):
        lake(**settings)


def test_a_dask_cluster_that_loses_a_worker():
    from distributed import Client, LocalCluster

    def step(state, action, rng):
        time.sleep(0.001)
        return rng.integers(0, 3), rng.random() * action, False

    slow = tabrl.Simulator(step, lambda rng: 0, states=3, actions=2, compile=False)
    settings = {"seeds": 16, "steps": 60}
    expected = tabrl.sweep(slow, AGENTS[:1], workers=1, **settings).to_frame()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster, set_as_default=False) as client:
        pids, killed = list(client.run(os.getpid).values()), threading.Event()

        def kill_one(done, total):
            if not killed.is_set() and done < total:
                killed.set()
                os.kill(pids[0], 9)

        found = tabrl.sweep(slow, AGENTS[:1], executor=client.get_executor(), progress=kill_one, **settings)
        assert killed.is_set() and found.to_frame().equals(expected)

        with pytest.warns(UserWarning, match="1 of 6 runs failed"):
            measure = lambda result: os._exit(1) if result.seed == 3 else {"top": result.v.max()}  # noqa: E731
            found = tabrl.sweep("forest", AGENTS[:1], seeds=6, steps=100, executor=client, measure=measure)
        assert found.failures["seed"].to_list() == [3] and found.runs()["seed"].to_list() == [0, 1, 2, 4, 5]

        from tabrl.cli import main

        address = cluster.scheduler_address
        assert (
            main(
                ["sweep", "forest", "--agent=q-learning", "--seeds=2", "--steps=100", "--scheduler", address]
            )
            == 0
        )


INTERRUPTED = """
import os, signal, time
from loky import ProcessPoolExecutor as Pool
from tabrl.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
submit, calls = Pool.submit, []
def submit_and_interrupt(*arguments):  # while the workers are starting, and runs are waiting
    future = submit(*arguments)
    calls.append(future)
    if len(calls) == 3:
        time.sleep(0.1)
        os.killpg(0, signal.SIGINT)
    return future
Pool.submit = submit_and_interrupt
raise SystemExit(main("sweep Blackjack-v1 --agent q-learning --alpha .5 --epsilon .5 --workers 2".split()))
"""


def test_ctrl_c_over_processes_is_clean():
    ended = subprocess.run(
        [sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, start_new_session=True
    )
    assert ended.returncode == 128 + signal.SIGINT and "interrupted" in ended.stderr
    assert "Traceback" not in ended.stderr and "Warning" not in ended.stderr
