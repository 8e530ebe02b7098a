import importlib
import os
import platform
import sys

PARTS = [
    "learning",
    "sweeps",
    "tracking",
    "observations",
    "games",
    "agents",
    "custom",
    "samples",
    "worst_runs",
    "regret",
    "planning",
    "undiscounted",
    "building",
    "logs_speed",
    "logs_study",
    "logs_assumptions",
    "startup",
    "width",
]

if __name__ == "__main__":
    unknown = set(sys.argv[1:]) - set(PARTS)
    if unknown:
        sys.exit(f"Unknown parts {sorted(unknown)}; there are {', '.join(PARTS)}.")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in sys.argv[1:] or PARTS:
        module = importlib.import_module(f"benchmarks.{part}")
        print(f"\n## {module.__doc__.splitlines()[0]}\n", flush=True)
        module.main()
