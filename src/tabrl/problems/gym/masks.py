"""Action masks, in the places and forms that environments give them."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from tabrl.errors import ProblemError
from tabrl.problems.connection import Request
from tabrl.problems.spaces.labels import Labels, Product

MASK = "action_mask"


def other_source(env: gymnasium.Env[Any, Any]) -> Callable[[Any], Any] | None:
    """What gives the mask of an observation, where that is not in `info`.

    PettingZoo and RLlib put it in the observation, and Stable-Baselines3 asks a method.
    """
    space = env.observation_space
    if isinstance(space, gymnasium.spaces.Dict) and MASK in space.spaces:
        return lambda observation: observation[MASK]
    if env.has_wrapper_attr("action_masks") and callable(method := env.get_wrapper_attr("action_masks")):
        return lambda _: method()
    return None


def mask_noter(
    request: Request, actions: Labels
) -> tuple[Callable[[int, Any, Any, Any], None], dict[int, Any]]:
    """A function that tells the learner of a state's mask if it is new, and the masks that it has told."""
    masks: dict[int, Any] = {}
    # Many states share a mask, and checking one takes longer than a step.
    known: dict[object, np.ndarray] = {}

    def note_mask(state: int, observation: Any, mask: Any, truncated: Any) -> None:
        key = mask.tobytes() if type(mask) is np.ndarray else repr(mask)
        if masks.get(state) != key:
            allowed = known[key] if key in known else allowed_by(mask, actions)
            if key in known or allowed.any():
                masks[state], known[key] = key, allowed
                request.restrict(0, state, allowed)
            elif not truncated:
                raise ProblemError(
                    f"The action mask allows nothing in state {observation!r:.200}, but it goes on."
                )

    return note_mask, masks


def allowed_by(mask: Any, actions: Labels) -> np.ndarray:
    """From a flag for each action, or from flags for each part of one: apart, or joined end to end."""
    if mask is None:
        return np.ones(actions.size, bool)
    parts = actions.parts if isinstance(actions, Product) and len(actions.parts) > 1 else []
    if isinstance(actions, Product) and _is_by_part(mask, actions):
        allowed = np.ones(1, bool)
        for key, part in zip(actions.keys or range(len(mask)), actions.parts, strict=True):
            allowed = np.outer(allowed, allowed_by(mask[key], part)).ravel()
        return allowed
    flags, sizes = _flags(mask), [part.size for part in parts]
    if flags.size == sum(sizes) != actions.size:
        return allowed_by(np.split(flags.ravel(), np.cumsum(sizes)[:-1]), Product(parts))
    if flags.size != actions.size:
        raise ProblemError(f"The action mask has {flags.size} entries, but there are {actions.size} actions.")
    if flags.size == sum(sizes) and not flags.all():
        raise ProblemError(
            f"The action mask {flags.astype(int).tolist()} could be a flag for each of the {actions.size} "
            "actions, or the flags for their parts joined. Give a tuple with a mask for each part."
        )
    return flags.ravel()


def _is_by_part(mask: Any, actions: Product) -> bool:
    if isinstance(mask, Mapping):
        return set(mask) == set(actions.keys or ())
    is_nest = isinstance(mask, tuple | list) and len(mask) == len(actions.parts)
    return is_nest and actions.keys is None and not any(map(np.isscalar, mask))


def _flags(mask: Any) -> np.ndarray:
    try:
        numbers = np.asarray(mask)
    except ValueError:  # it is ragged
        numbers = np.array(None)
    if numbers.dtype.kind not in "biuf" or not ((numbers == 0) | (numbers == 1)).all():
        raise ProblemError(
            f"The action mask {' '.join(repr(mask).split()):.80} must hold 1 for each legal action and 0 for "
            "each other: not action numbers, and not 0 and -inf."
        )
    return numbers.astype(bool)
