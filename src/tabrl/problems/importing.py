"""The user's own files, imported by path.

Python knows a module by its name alone, and imports it once. So `b/shop.py` would be taken for `a/shop.py`,
as would the `config.py` beside each, and an edit would go unseen. Here a file is known by its path and text.
"""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from tabrl.digests import is_installed
from tabrl.errors import ProblemError, suggestion

_TEXTS: WeakKeyDictionary[ModuleType, bytes] = WeakKeyDictionary()  # of the modules that were imported here


def imported(path: str) -> Any:
    """The object at `module:name` or `file.py:name`."""
    module, _, name = path.rpartition(":")
    with importing(module) as scope:
        return member(scope, name)


def member(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        raise ProblemError(f"{module.__name__} has no {name!r}.{suggestion(name, dir(module))}")
    return getattr(module, name)


@contextmanager
def importing(module: str) -> Iterator[ModuleType]:
    """A module, by its file's path or by its name. Meanwhile its folder comes first for other imports."""
    file = Path(module).expanduser().resolve() if module.endswith(".py") else None
    if file and not file.is_file():
        raise ProblemError(f"There is no file {module}.")
    folder = file.parent if file else Path.cwd()
    sys.path[:] = [str(folder), *(place for place in sys.path if place != str(folder))]
    importlib.invalidate_caches()
    aside = {name: sys.modules.pop(name) for name in _in_the_way(folder)}
    known, writes = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode misses an edit made within the same second
    try:
        yield _from_file(file) if file else _by_name(module, folder)
    finally:
        sys.dont_write_bytecode = writes
        for name in sys.modules.keys() - known:
            if (source := _own_file(sys.modules[name])) and source.is_relative_to(folder):
                _TEXTS[sys.modules[name]] = source.read_bytes()
        sys.modules.update({name: theirs for name, theirs in aside.items() if theirs not in _TEXTS})


def _own_file(module: object) -> Path | None:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file).resolve() if file and not is_installed(module) else None


def _in_the_way(folder: Path) -> list[str]:
    """Modules from elsewhere that have a namesake in the folder; and all from it, if one was edited."""
    files = {name: file for name, module in list(sys.modules.items()) if (file := _own_file(module))}
    files.pop("__main__", None)
    ours = [
        name for name, file in files.items() if sys.modules[name] in _TEXTS and file.is_relative_to(folder)
    ]
    edited = any(
        not files[name].is_file() or files[name].read_bytes() != _TEXTS[sys.modules[name]] for name in ours
    )
    namesakes = []
    for name, file in files.items():
        top = folder / name.partition(".")[0]
        rival = top if (top / "__init__.py").is_file() else top.with_name(f"{top.name}.py")
        if rival.exists() and not file.is_relative_to(rival.resolve()):
            namesakes.append(name)
    return list({*namesakes, *(ours if edited else ())})


def _from_file(file: Path) -> ModuleType:
    name = file.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        if _own_file(sys.modules.get(name)) == file:
            return sys.modules[name]
        name += "_"  # a file called queue.py is not Python's queue
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _by_name(module: str, folder: Path) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ProblemError(
            f"There is no module {module!r} in {folder} or among the installed ones."
        ) from error
