"""Gymnasium's spaces as labels."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import Env, Space, spaces

from tabrl import checks
from tabrl.errors import ProblemError, SettingError
from tabrl.problems.spaces import automatic, keys
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.discovered import Discovered
from tabrl.problems.spaces.intervals import Binned, Intervals, laid_out
from tabrl.problems.spaces.labels import Labels, Product, Range

MAX_DIMENSIONS = 64  # of an array that is laid out or binned

Path = tuple[Any, ...]  # the keys that lead to a part of an observation
Cuts = dict[Path, Binned]
Pilot = Callable[
    [Callable[[Any], np.ndarray]], np.ndarray
]  # the numbers read from random play's observations


def spaces_of(env: Env[Any, Any]) -> tuple[Space[Any], Space[Any]]:
    found = getattr(env, "observation_space", None), getattr(env, "action_space", None)
    if not (isinstance(found[0], Space) and isinstance(found[1], Space)):
        raise ProblemError(
            f"{type(env).__name__} needs an observation_space and an action_space from gymnasium.spaces."
        )
    return found[0], found[1]


def labels_of(env: Env[Any, Any]) -> tuple[Labels, Labels]:
    """The states and actions of an environment that lists them all."""
    states, actions = (_finite(space, {}) for space in spaces_of(env))
    if states is None or actions is None:
        raise ProblemError(f"A model needs discrete spaces, but {type(env).__name__} has {spaces_of(env)}.")
    checks.table_size(states.size, actions.size)
    return states, actions


def actions_of(space: Space[Any], bins: Bins | None = None) -> Labels:
    """Every action. A continuous one has levels, which are tabrl's choice unless `bins` gives them."""
    boxes = _boxes(space, bins, "action")
    cuts: Cuts = {}
    if boxes:
        low, high = _bounds(boxes, "action")
        cuts = _cuts(boxes, (bins or Bins(automatic.action_levels(len(low)))).for_actions(low, high))
    labels = _finite(space, cuts, integer_boxes=True)
    if labels is None or labels.size > checks.MAX_PAIRS:
        raise ProblemError(
            f"A table needs a column for each action, and {space!r:.80} has too many: the limit is "
            f"{checks.MAX_PAIRS:,} pairs. Offer fewer, with an ActionWrapper or actions=Bins(...)."
        )
    return labels


def states_of(
    space: Space[Any],
    actions: int,
    bins: Bins | None = None,
    pilot: Pilot | None = None,
    names: Sequence[str] | None = None,
) -> Labels:
    """States that are laid out if they are few enough, and otherwise numbered on first sight.

    Floats go into `bins`, or into bins chosen from the `pilot`. With neither, they are taken as they are.
    """
    boxes = _boxes(space, bins, "observation")
    cuts: Cuts = {}
    if boxes and (bins or pilot):
        low, high = _bounds(boxes, "observation")

        @cache
        def sample() -> np.ndarray:
            if pilot is None:
                raise SettingError("The observation space is unbounded. Give Bins its low and high.")
            return pilot(lambda observation: _numbers(observation, boxes))

        if bins:
            cuts = _cuts(boxes, bins.for_states(low, high, sample), names)
        elif not automatic.is_whole(sample()):
            cuts = _cuts(boxes, automatic.for_states(low, high, sample()), names)
    labels = _finite(space, cuts)
    if labels is not None and laid_out(labels, actions):
        return labels
    return Discovered(_keys(space, cuts))


def has_picture(space: Space[Any]) -> bool:
    """Whether part of an observation has a height, a width and channels."""
    return any(isinstance(leaf, spaces.Box) and len(leaf.shape) == 3 for _, leaf in _leaves(space))


def _parts(space: Space[Any]) -> dict[Any, Space[Any]] | None:
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _names(space: Space[Any]) -> list[Any] | None:
    return list(space.spaces) if isinstance(space, spaces.Dict) else None


def _leaves(space: Space[Any], path: Path = ()) -> Iterator[tuple[Path, Space[Any]]]:
    parts = _parts(space)
    if parts is None:
        yield path, space
    for key, part in (parts or {}).items():
        yield from _leaves(part, (*path, key))


def _boxes(space: Space[Any], bins: Bins | None, role: str) -> dict[Path, spaces.Box]:
    """Those to cut: of floats, or of integers where bins are asked for and there are no floats."""
    boxes = {path: leaf for path, leaf in _leaves(space) if isinstance(leaf, spaces.Box)}
    floats = {path: box for path, box in boxes.items() if _is_float(box) and path[-1:] != ("action_mask",)}
    if bins and not boxes:
        remedy = "To merge states, give observe a function" if role == "observation" else "Leave actions out"
        raise SettingError(f"Bins cuts a Box, and the {role} space {space!r:.80} has none. {remedy}.")
    return floats or (boxes if bins else {})


def _is_float(box: spaces.Box) -> bool:
    return np.dtype(box.dtype).kind == "f"


def _bounds(boxes: dict[Path, spaces.Box], role: str) -> tuple[np.ndarray, np.ndarray]:
    """Each dimension's bounds as they were written: 0.07, and not single precision's 0.070000000298."""
    count = sum(box.low.size for box in boxes.values())
    if count > MAX_DIMENSIONS:
        raise ProblemError(
            f"The {role} has {count:,} numbers, and bins can cut at most {MAX_DIMENSIONS}. "
            + ("Give observe a function that picks out what matters." if role == "observation" else "")
        )
    low = [float(str(end)) for box in boxes.values() for end in box.low.flat]
    high = [float(str(end)) for box in boxes.values() for end in box.high.flat]
    return np.array(low), np.array(high)


def _numbers(observation: Any, boxes: dict[Path, spaces.Box]) -> np.ndarray:
    found = (np.asarray(reduce(getitem, path, observation), float) for path in boxes)
    return np.concatenate([one.reshape(box.low.size) for one, box in zip(found, boxes.values(), strict=True)])


def _cuts(boxes: dict[Path, spaces.Box], parts: list[Intervals], names: Sequence[str] | None = None) -> Cuts:
    left = iter(parts)
    return {
        path: Binned([next(left) for _ in range(box.low.size)], (box.shape, str(box.dtype)), names)
        for path, box in boxes.items()
    }


def _finite(space: Space[Any], cuts: Cuts, path: Path = (), integer_boxes: bool = False) -> Labels | None:
    """All the labels of a space, or None if they cannot be listed."""
    if path in cuts:
        return cuts[path]
    if isinstance(space, spaces.Discrete):
        return Range(int(space.n), int(space.start))
    if (parts := _parts(space)) is not None:
        inner = [_finite(part, cuts, (*path, key), integer_boxes) for key, part in parts.items()]
        listed = [labels for labels in inner if labels is not None]
        return Product(listed, _names(space)) if len(listed) == len(inner) else None
    if space.shape is None or math.prod(space.shape) > MAX_DIMENSIONS:
        return None
    if isinstance(space, spaces.MultiDiscrete):
        starts, sizes = space.start.ravel().tolist(), space.nvec.ravel().tolist()
    elif isinstance(space, spaces.MultiBinary):
        starts, sizes = [0] * math.prod(space.shape), [2] * math.prod(space.shape)
    elif isinstance(space, spaces.Box) and integer_boxes:
        starts = space.low.ravel().tolist()
        sizes = [high - low + 1 for low, high in zip(starts, space.high.ravel().tolist(), strict=True)]
    else:
        return None
    return Product(list(map(Range, sizes, starts)), array=(space.shape, str(space.dtype)))


def _keys(space: Space[Any], cuts: Cuts, path: Path = ()) -> keys.Keys:
    if path in cuts:
        return keys.Coded(cuts[path])
    if (parts := _parts(space)) is not None:
        return keys.Parts([_keys(part, cuts, (*path, key)) for key, part in parts.items()], _names(space))
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return keys.Arrays(space.shape, space.dtype)
    if isinstance(space, spaces.Box):
        return keys.Arrays(space.shape, np.int64 if _is_float(space) else space.dtype)
    return keys.Plain()
