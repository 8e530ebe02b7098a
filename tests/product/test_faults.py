"""Kills, full disks, shared folders, threads and forks lose nothing."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tabrl


def start(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, words)], **pipes, **options)


def python(code, **options):
    process = start("-c", code, **options)
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return out


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_ctrl_c_saves_a_run_that_can_be_continued(tmp_path):
    code = (
        "import sys, pathlib, tabrl.cli, tabrl.learning.runtime.runner as r\n"
        "go = r.Run._run_chunk\n"
        "r.Run._run_chunk = lambda *a: (go(*a), pathlib.Path('running').touch())\n"
        "sys.exit(tabrl.cli.main('learn FrozenLake-v1 --agent sarsa --steps 1e14 --seed 1'.split()))"
    )
    process = start("-c", code, cwd=tmp_path)
    wait_for((tmp_path / "running").exists)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=60)[1] and process.returncode == 130
    (saved,) = tmp_path.glob("interrupted-*.npz")
    continued = tabrl.learn("FrozenLake-v1", resume=saved, steps=1000)
    assert np.array_equal(continued.q, tabrl.learn("FrozenLake-v1", "sarsa", steps=continued.steps, seed=1).q)


@pytest.mark.parametrize(
    "fault",
    [
        "os.fsync = lambda _: os.kill(os.getpid(), 9)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))",
    ],
    ids=["killed", "disk full"],
)
def test_a_failed_save_keeps_the_old_file(fault, tmp_path):
    path = tmp_path / "kept.npz"
    tabrl.solve("forest").save(path)
    before = path.read_bytes()
    code = f"import os, resource, tabrl; r = tabrl.load('kept.npz'); {fault}; r.save('kept.npz')"
    process = start("-c", code, cwd=tmp_path)
    assert "Cannot write kept.npz" in process.communicate()[1] or process.returncode == -9
    assert path.read_bytes() == before


def test_a_killed_sweep_is_completed_by_two_at_once(tmp_path):
    line = ["-m", "tabrl", "sweep", "FrozenLake-v1", "--agent=sarsa", "--seeds=16", "--steps=5e6", "--json"]
    killed = start(*line, "--workers=1", "--out", tmp_path)
    wait_for(lambda: list(tmp_path.glob("*/*.parquet")))
    killed.kill()
    killed.communicate()
    first, second = (
        process.communicate()[0] for process in [start(*line, "--out", tmp_path) for _ in range(2)]
    )
    assert first == second != ""
    stored, fresh = (
        tabrl.sweep("FrozenLake-v1", ["sarsa"], seeds=16, steps=5e6, out=o) for o in (tmp_path, None)
    )
    assert stored.to_frame().equals(fresh.to_frame())


def test_the_kernel_cache_is_shared_repaired_and_optional(tmp_path):
    code = (
        "import logging, sys, numpy as np; logging.basicConfig(level='INFO', stream=sys.stdout)\n"
        "from tabrl.kernels.learning.alias import alias_table\n"
        "slots = alias_table(np.array([0, 2]), np.arange(2), 0.0, np.array([0.25, 0.75]))\n"
        "assert slots['cut'][0] == 2**63"
    )

    def compiles(folder):
        return "Compiling" in python(code, env=os.environ | {"TABRL_CACHE_DIR": str(folder)})

    with ThreadPoolExecutor(2) as pool:
        assert any(pool.map(compiles, [tmp_path] * 2))
    assert not compiles(tmp_path)
    (stored,) = tmp_path.glob("*/*alias.fill*")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert compiles(tmp_path)
    assert compiles(stored / "cannot be a folder")


def work(seed):
    rng = np.random.default_rng(0)
    size = 3000
    from scipy import sparse

    moves = sparse.csr_array(
        (np.full(size * 12, 0.25), rng.integers(size, size=size * 12), np.arange(size * 3 + 1) * 4)
    )
    solved = tabrl.solve(tabrl.MDP.from_arrays(moves, rng.random((size, 3))), gamma=0.9)
    return tabrl.learn("Taxi-v4", "sarsa", steps=1e5, seed=seed).v.tolist(), solved.v.tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks():
    expected = [work(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == expected
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(work(0) != expected[0]))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    code = """
import resource, gymnasium, pytest, tabrl
from scipy import sparse
tabrl.sweep, tabrl.record
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))
class Huge(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(10**9)
for attempt in [
    lambda: tabrl.learn(Huge()),
    lambda: tabrl.Simulator(print, print, states=(10**5, 10**5), actions=2),
    lambda: tabrl.sweep("forest", ["sarsa"], seeds=range(10**10)),
    lambda: tabrl.learn("forest", points=10**9),
    lambda: tabrl.record("forest", steps=1e12),
    lambda: tabrl.solve("forest", horizon=10**12),
    lambda: tabrl.MDP.from_arrays(sparse.coo_array((10**10, 10**9)), [[0.0]]),
]:
    with pytest.raises(tabrl.TabrlError):
        attempt()
"""
    python(code)


def test_a_saved_policy_and_the_help_need_no_heavy_library(tmp_path):
    tabrl.solve("FrozenLake-v1", gamma=0.99).save(tmp_path / "lake.npz")
    code = (
        "import sys, tabrl.cli; tabrl.cli.main(['--help']); assert 'numpy' not in sys.modules\n"
        "assert tabrl.load('lake.npz').policy(1) == 3\n"
        "assert not {'numba', 'polars', 'gymnasium', 'scipy'} & set(sys.modules)"
    )
    assert "sweep" in python(code, cwd=tmp_path)
