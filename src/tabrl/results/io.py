"""Opening saved results and models."""

from collections.abc import Callable, Hashable
from typing import Any

from tabrl import archive
from tabrl.errors import SettingError
from tabrl.files import PathLike
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.keys import Observed
from tabrl.results.fitted import Fitted
from tabrl.results.learned import Learned
from tabrl.results.result import Result
from tabrl.results.solution import SampledSolution, Solution

_TYPES = {kind.__name__: kind for kind in (Fitted, Learned, SampledSolution, Solution)}


def observing(loaded: Any, observe: Callable[[Any], Hashable] | None) -> Any:
    """Hand a result or model that was just loaded the function that its states came from."""
    if observe is not None:
        by = getattr(getattr(loaded, "states", None), "by", None)
        if not (isinstance(by, Observed) and callable(observe)):
            raise SettingError(
                "observe is only for a file whose states came from a function, and takes that."
            )
        by.function = observe
    return loaded


def load_result(path: PathLike) -> Result:
    return archive.read(path, {"result": _from_saved})


def _from_saved(header: archive.Header, arrays: archive.Arrays) -> Result:
    kind = _TYPES[header["type"]] if header["version"] > 1 else _type_in_version_1(header)
    return kind.from_saved(header, arrays)


def _type_in_version_1(header: archive.Header) -> type[Result]:
    if "gain" in header["scores"]:
        return Fitted
    if header["method"] == "approximate-dp":
        return SampledSolution
    return Solution if header["steps"] is None else Learned


BUILDERS: dict[str, Callable[[archive.Header, archive.Arrays], Any]] = {
    "result": _from_saved,
    "model": MDP.from_saved,
}
