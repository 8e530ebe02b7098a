"""Start-up, in units of `python -c "import numba, gymnasium"`"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import tabrl
from benchmarks.common import header, row, seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        # Byte code is kept, as it is after an install.
        variables = os.environ | {"TABRL_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def python(*words):
            return lambda: subprocess.run(
                [sys.executable, *words], env=variables, check=True, capture_output=True
            )

        saved = Path(folder, "lake.npz")
        tabrl.solve("FrozenLake-v1", gamma=0.99).save(saved)
        learn = python("-m", "tabrl", "learn", "FrozenLake-v1", "--agent", "sarsa", "--steps", "1e6")
        default = python("-m", "tabrl", "learn", "FrozenLake-v1")
        cases = {
            "`tabrl --help`": python("-m", "tabrl", "--help"),
            "`tabrl learn FrozenLake-v1 --agent sarsa`, a million steps": learn,
            "`tabrl learn FrozenLake-v1`, the default agent": default,
            "`tabrl solve FrozenLake-v1 --gamma 0.99`": python(
                "-m", "tabrl", "solve", "FrozenLake-v1", "--gamma=.99"
            ),
            "Loading a saved policy": python("-c", f"import tabrl; tabrl.load({str(saved)!r}).policy(0)"),
        }
        first = seconds(*cases.values(), repeats=1)
        unit, *warm = seconds(python("-c", "import numba, gymnasium"), *cases.values(), repeats=5)
        header("Command", "First run", "Later runs")
        for name, cold, later in zip(cases, first, warm, strict=True):
            row(name, cold / unit, later / unit)
        policy = tabrl.load(saved).policy
    call = min(timeit.repeat("policy(3)", globals={"policy": policy}, number=100_000)) * 10
    print(f"\nOne unit is {unit:.2f} s. Calling a policy takes {call:.2f} µs.")
