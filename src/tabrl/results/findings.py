"""What `fit` found when it tested an assumption."""

from typing import NamedTuple


class Finding(NamedTuple):
    check: str
    matters: bool  # whether it changed the policy or the interval
    shift: float  # how far allowing for it moves the gain; NaN if no gain can then be estimated
    finding: str
    advice: str
