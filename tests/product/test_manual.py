"""The examples in the README, the docs and examples/ run."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from tabrl.cli import main

ROOT = Path(__file__).parents[2]
BRIEFLY = {"collusion.py": ["2"]}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text(), {"__name__": "__main__"}
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(block, str(page), "exec"), scope)
        for line in block.replace("\\\n", " ").splitlines() if language == "sh" else []:
            if line.startswith("tabrl "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
    for link in re.findall(r"\]\(([^)#:]+)[^):]*\)", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script), *BRIEFLY.get(script.name, [])])
    runpy.run_path(str(script), run_name="__main__")
    assert list(tmp_path.glob("*.png"))
