"""Getting hold of what is named: a saved file, a problem or a game."""

import os
from collections.abc import Callable, Hashable
from typing import Any

from tabrl import archive
from tabrl.files import PathLike
from tabrl.games import files
from tabrl.results import io


def load(path: PathLike, *, observe: Callable[[Any], Hashable] | None = None) -> Any:
    """Read a saved `Result`, `GameResult` or `MDP`. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or path
        What `save` wrote.
    observe : callable, optional
        The function that a run was given as `observe=`, since a file cannot hold it. Bins are saved.

    Examples
    --------
    >>> tabrl.solve("forest").save("forest.npz")
    >>> tabrl.load("forest.npz").problem
    'forest'
    """
    return files.observing(archive.read(path, io.BUILDERS | files.BUILDERS), observe)


def make(name: str | os.PathLike[str], /, **arguments: Any) -> Any:
    """The problem or game that `name` stands for.

    Parameters
    ----------
    name : str or path
        A built-in problem or game, a Gymnasium or PettingZoo id, a saved model (`.npz`), or an import path
        such as `shop:Shop` or `shop.py:build` that leads to a problem or to something that builds one.
    **arguments
        What to build it with.

    Examples
    --------
    >>> tabrl.make("nim", heaps=[1, 2])
    <nim: 2 players, 8 states, 3 and 3 actions>
    """
    from tabrl.games import resolution

    return resolution.make(name, arguments)
