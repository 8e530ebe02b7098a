"""A second process takes compiled code from the disk, and never code that is out of date."""

import os
import subprocess
import sys

SCRIPT = """
import logging, sys
import numba, numpy as np
import settings
from tabrl.compiler.api import compile_closure

logging.basicConfig(level="INFO", format="%(message).9s", stream=sys.stdout)
LARGE = np.full(200_000, int(sys.argv[1]))


def paying(price):
    def step(k):
        if k < 0:
            raise ValueError(k)
        return price + settings.bonus([k, k]) + LARGE[k]

    return lambda k: step(k)


def compiled(step):
    return compile_closure(lambda k: step(k), (numba.int64,), "").call


for price in map(int, sys.argv[2:]):
    print(compiled(paying(price))(1))
try:
    compiled(paying(price))(-1)
except ValueError as error:
    print(error)
"""


def test_second_processes(tmp_path):
    def run(prices, large=100, bonus="10 * sum(ks)"):
        (tmp_path / "main.py").write_text(SCRIPT)
        (tmp_path / "settings.py").write_text(f"def bonus(ks): return {bonus}")
        environment = os.environ | {"TABRL_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "main.py", *map(str, [large, *prices])]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run([1]) == ["Compiling", "121", "-1"]
    # Each was the first closure of its process, so that Numba gave both the same name.
    assert run([2]) == ["Compiling", "122", "-1"]
    assert run([1, 2]) == ["121", "122", "-1"]
    assert run([1], bonus="20 * sum(ks)") == ["Compiling", "141", "-1"]
    assert run([1], large=200) == ["Compiling", "221", "-1"]
