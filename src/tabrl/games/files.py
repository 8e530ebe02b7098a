"""Opening a saved result, whether a game's or not."""

from typing import Any

from tabrl import archive
from tabrl.files import PathLike
from tabrl.problems.spaces.keys import Observed
from tabrl.results import io


def _from_saved(header: archive.Header, arrays: archive.Arrays) -> object:
    from tabrl.games.result import GameResult  # only a game's file pays for this import

    return GameResult.from_saved(header, arrays)


BUILDERS = {"game's result": _from_saved}


def load_result(path: PathLike) -> Any:
    """A `Result` or a `GameResult`."""
    return archive.read(path, {"result": io.BUILDERS["result"]} | BUILDERS)


def observing(loaded: Any, observe: Any) -> Any:
    """`io.observing`, also for those players of a game whose states came from a function."""
    seeing = [
        own for own in getattr(loaded, "players", ()) if isinstance(getattr(own.states, "by", None), Observed)
    ]
    for own in seeing or [loaded]:
        io.observing(
            own, observe[loaded.players.index(own)] if seeing and isinstance(observe, list) else observe
        )
    return loaded
