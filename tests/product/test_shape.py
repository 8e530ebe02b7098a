"""Imports point one way, and the package declares what it uses."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import tabrl

ROOT = Path(__file__).parents[2]
LAYERS = [
    "__main__",
    "cli",
    "plots",
    "verbs",
    "experiments",
    "games",
    "logs",
    "learning",
    "planning",
    "results",
    "tables",
    "problems",
    "compiler",
    "kernels",
    "archive digests intervals",
    "checks files text",
    "errors __version__",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def imports():
    for path in (ROOT / "src/tabrl").rglob("*.py"):
        part = path.relative_to(ROOT / "src/tabrl").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}".split(".")) for alias in node.names)


def test_imports_point_down():
    inner = {(part, name[1]) for part, name in imports() if name[0] == "tabrl" and part != "__init__"}
    assert inner and [pair for pair in inner if pair[0] != pair[1] and DEPTH[pair[0]] >= DEPTH[pair[1]]] == []


def test_dependencies_are_those_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line).group().replace("-", "_") for line in project["dependencies"]}
    used = (
        {name[0] for _, name in imports()}
        - set(sys.stdlib_module_names)
        - {"tabrl", "distributed", "minari", "pettingzoo"}
    )
    assert declared == {{"PIL": "pillow"}.get(name, name) for name in used}
    assert project["version"] == tabrl.__version__


def test_numbas_private_names_stay_in_one_module():
    extension_api = r"numba(\.(extending|types)\..*|\.core\.(types|cgutils|errors)\b.*|\.\w+)?"
    for path in set((ROOT / "src/tabrl").rglob("*.py")) - {ROOT / "src/tabrl/kernels/internals.py"}:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("numba"):
                assert all(re.fullmatch(extension_api, f"{node.module}.{one.name}") for one in node.names), (
                    path
                )


def test_no_module_imports_itself_in_a_circle():
    """Imports inside functions count too, and those made only for type checkers."""
    paths = {
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "src/tabrl").rglob("*.py")
    }

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    yield name if (name := f"{node.module}.{alias.name}") in paths else node.module

    graph = {module: set(imported(path)) & paths.keys() for module, path in paths.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)
