"""A run's budget, the points at which it is observed, and the curve that they make."""

from typing import NamedTuple

import numpy as np

from tabrl import checks

NEVER = checks.MAX_COUNT
USUAL_POINTS = 200
MAX_POINTS = 100_000


class Budget(NamedTuple):
    """The run stops at this many steps or episodes, or once it has been `stable` for that many steps."""

    steps: int
    episodes: int
    points: int | None = None
    stable: int = NEVER

    @classmethod
    def of(
        cls,
        steps: float | None,
        episodes: float | None,
        points: int | None,
        default_steps: int,
        stable: float | None = None,
    ) -> "Budget":
        quiet = NEVER if stable is None else checks.count("stable", stable, high=10**12)
        if steps is None and episodes is None:  # a cap that leaves room for many waits
            steps = default_steps if stable is None else default_steps * max(quiet, 1000) // 1000
        return cls(
            NEVER if steps is None else checks.count("steps", steps, high=10**15),
            NEVER if episodes is None else checks.count("episodes", episodes, high=10**15),
            None if points is None else checks.count("points", points, high=MAX_POINTS),
            quiet,
        )

    def after(self, steps: int, episodes: int) -> "Budget":
        """The same budget on top of what a run has already had."""
        return self._replace(
            steps=min(self.steps + steps, NEVER), episodes=min(self.episodes + episodes, NEVER)
        )

    @property
    def clock(self) -> str:
        return "steps" if self.episodes == NEVER else "episodes"

    def stops(self) -> np.ndarray:
        """(points, 2): the steps and episodes at each point."""
        total = getattr(self, self.clock)
        if self.points is not None:
            points = min(self.points, total)
            marks = np.array([total * (point + 1) // points for point in range(points)])
        else:
            # The widths 1, 5, 10, 50, ... divide each other, so a continued run can keep its points.
            width = 100 if self.clock == "steps" and total >= 1000 else 1
            while total > USUAL_POINTS * width:
                width *= 5 if str(width)[0] == "1" else 2
            marks = np.arange(width, total + width, width).clip(max=total)
        stops = np.tile([self.steps, self.episodes], (len(marks), 1))
        stops[:, int(self.clock == "episodes")] = marks
        return stops


def columns(totals: np.ndarray) -> dict[str, np.ndarray]:
    """Curves from running totals, which have a run's points along their last axis."""

    def gained(running: np.ndarray) -> np.ndarray:
        change = running.astype(np.float64)
        change[..., 1:] -= running[..., :-1]
        return change

    steps, episodes = gained(totals["steps"]), gained(totals["episodes"])
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "steps": totals["steps"].copy(),
            "episodes": totals["episodes"].copy(),
            "mean_return": gained(totals["banked"]) / episodes,
            "reward_per_step": gained(totals["banked"] + totals["earned"]) / steps,
            "td_error": gained(totals["errors"]) / steps,
        }
