"""A short run of the study in benchmarks. The bounds allow for the chance in only 20 logs."""

import runpy
from pathlib import Path

import pytest

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/logs_study.py"))
CASES = {case.name: case for case in STUDY["CASES"]}


@pytest.mark.parametrize(
    ("name", "size", "ample"),
    [
        ("airline", 300, False),
        ("FrozenLake", 10_000, True),
        ("inventory, one trajectory", 100_000, True),
        ("30 arms, rare clicks", 10_000, False),
    ],
)
def test_intervals_are_honest_and_policies_safe(name, size, ample):
    figures = STUDY["trials"](CASES[name], size, 20)
    assert min(figures["covers value"], figures["covers gain"]) >= 0.85
    assert figures["leaves range"] == 0
    assert figures["nearly no worse"] >= 0.95
    assert figures["claims if shuffled"] <= 0.1
    assert not ample or (figures["gain won"] >= 0.7 and figures["width"] <= 0.6)
