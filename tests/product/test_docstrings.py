"""The examples in the public docstrings run, with `tabrl` and `np` already imported."""

import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import tabrl
from tools import reference


@pytest.mark.parametrize("name", reference.names())
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(getattr(tabrl, name), name, globs={"tabrl": tabrl, "np": np}):
        runner.run(test)
    assert runner.failures == 0


@pytest.mark.parametrize("name", reference.names())
def test_every_parameter_is_explained_and_there_is_an_example(name):
    thing = getattr(tabrl, name)
    _, sections = reference.sections(inspect.getdoc(thing))
    assert "Examples" in sections
    if inspect.isfunction(thing) or "Parameters" in sections:
        heads = re.findall(r"^(\S.*?)(?: :|$)", sections["Parameters"], re.MULTILINE)
        assert set(inspect.signature(thing).parameters) <= set(re.findall(r"\w+", " ".join(heads)))


def test_the_reference_is_built_from_the_docstrings():
    assert (Path(__file__).parents[2] / "docs/reference.md").read_text() == reference.text(), "Run make docs."
