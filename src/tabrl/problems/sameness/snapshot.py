"""The code, data and files behind a problem at one moment."""

import hashlib
import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import gymnasium
from gymnasium import wrappers

from tabrl.digests import Survey

FILE = "the file "  # begins the name of a file's part
_LARGE_FILE = 2**26  # bytes; past this, a file counts by its size and date
_MOST_FOLDERS = 20

# These check or draw an environment, and change nothing that it does.
_ONLOOKERS = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    wrappers.RecordVideo,
)
_GYMNASIUMS_OWN = frozenset(
    {
        "render_mode",
        "spec",
        "_cached_spec",
        "_saved_kwargs",
        "_np_random_seed",
        "_ezpickle_args",
        "_ezpickle_kwargs",
    }
)


class Snapshot(Survey):
    """A survey of a problem's `sources`, with a part for each file that one of its strings names."""

    def __init__(self, sources: Mapping[str, object]) -> None:
        super().__init__(dict(sources), _essentials)
        written = {getattr(one, "name", None) for one in self.objects if _is_written(one)}
        texts = sorted(text for text in self.texts if 0 < len(text) < 4096 and "\n" not in text)
        texts = [text for text in texts if text not in written and not text.endswith(".py")]
        folders = [text for text in texts if os.path.isdir(text)][:_MOST_FOLDERS]
        for text in (text for text in texts if "." in text or os.sep in text):
            paths = {os.path.abspath(os.path.join(folder, text)) for folder in ("", *self.folders, *folders)}
            if contents := sorted({_content(Path(path)) for path in paths if os.path.isfile(path)}):
                self.parts[FILE + text] = " ".join(contents)


def layers(env: gymnasium.Env[object, object]) -> dict[str, object]:
    """An environment and its wrappers by name, from the inside out."""
    found: dict[str, object] = {}
    layer = _looked_through(env)
    if isinstance(layer, gymnasium.Wrapper):
        found = layers(layer.env)
    name = type(layer).__name__
    return found | {f"{name} {len(found)}" if name in found else name: layer}


def _looked_through(thing: object) -> object:
    while isinstance(thing, gymnasium.Wrapper) and type(thing) in _ONLOOKERS:
        thing = thing.env
    return thing


def _essentials(owner: object, held: dict[str, object]) -> dict[str, object]:
    if isinstance(owner, gymnasium.Env | gymnasium.Space) and not isinstance(owner, gymnasium.Wrapper):
        # Gymnasium makes a generator on first use. Made now, it can be seeded and put back.
        held = held | {"_np_random": owner.np_random} if held.get("_np_random") is None else held
    if not isinstance(owner, gymnasium.Env):
        return held
    return {name: _looked_through(value) for name, value in held.items() if name not in _GYMNASIUMS_OWN}


def _is_written(thing: object) -> bool:
    return isinstance(thing, io.IOBase) and not {"w", "a", "x"}.isdisjoint(str(getattr(thing, "mode", "")))


def _content(path: Path) -> str:
    with suppress(OSError):
        if (facts := path.stat()).st_size > _LARGE_FILE:
            return f"{facts.st_size}@{facts.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    return "unreadable"
