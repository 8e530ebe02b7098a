"""What a result says about the bins and levels that it was learned on."""

import numpy as np

from tabrl.problems.spaces.discovered import Discovered, intervals_behind
from tabrl.problems.spaces.intervals import Intervals
from tabrl.problems.spaces.keys import Observed
from tabrl.problems.spaces.labels import Labels


def described(states: Labels, actions: Labels) -> dict[str, object]:
    """Equal bins are written as the call that makes them, which can be copied and changed."""
    facts: dict[str, object] = {}
    by = states.by if isinstance(states, Discovered) else None
    if parts := intervals_behind(states):
        facts["bins"] = _call(parts)
    elif by is not None:
        facts["observed"] = (f"through {by.name}, " if isinstance(by, Observed) else "") + "on first sight"
    if levels := intervals_behind(actions):
        facts["action_levels"] = " × ".join(
            f"{part.size} from {part.points[0]:g} to {part.points[-1]:g}" for part in levels
        )
    return facts


def _call(parts: list[Intervals]) -> str:
    counts, low, high = zip(*map(_arguments, parts), strict=True)
    ends = "" if set(low) == {"None"} else f", low=[{', '.join(low)}], high=[{', '.join(high)}]"
    return f"Bins([{', '.join(counts)}]{ends})"


def _arguments(part: Intervals) -> tuple[str, str, str]:
    if part.size == 1:
        return "1", "None", "None"
    half = part.edges[0] - part.points[0]
    low, high = (float(f"{end:.9g}") for end in (part.points[0] - half, part.points[-1] + half))
    low, high = (0.0 if abs(end) < 1e-9 * half else end for end in (low, high))
    if np.allclose(np.linspace(low, high, part.size + 1)[1:-1], part.edges, rtol=0, atol=1e-7 * half):
        return str(part.size), f"{low:.9g}", f"{high:.9g}"
    return f"[{', '.join(f'{edge:.9g}' for edge in part.edges)}]", "None", "None"
