"""The examples in the public docstrings run, with `tabrl` and `np` already imported."""

import doctest

import numpy as np
import pytest

import tabrl


@pytest.mark.parametrize("name", sorted(set(tabrl.__all__) - {"errors"}))
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(getattr(tabrl, name), name, globs={"tabrl": tabrl, "np": np}):
        runner.run(test)
    assert runner.failures == 0
