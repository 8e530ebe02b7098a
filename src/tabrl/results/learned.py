"""What `learn` and `predict` return."""

from dataclasses import dataclass, field

import numpy as np

from tabrl.results.result import Result

OWN_ARRAY = "own:"  # begins the name of a `Custom` agent's array in a checkpoint


@dataclass(eq=False, repr=False, kw_only=True)
class Learned(Result):
    """A `Result` that was learned from steps.

    Attributes
    ----------
    visits : ndarray of shape (S, A), or (S,) after `predict`
        How often each action was taken in each state.
    steps, episodes : int
        How many were taken, and how many finished.
    seed : int or None
        What repeats the run. None for values predicted from a log, which involve no chance.

    Examples
    --------
    >>> result = tabrl.learn("forest", "q-learning", steps=1000, seed=0)
    >>> result.steps, int(result.visits.sum())
    (1000, 1000)
    """

    visits: np.ndarray
    steps: int
    episodes: int
    seed: int | None = None
    checkpoint: dict[str, np.ndarray] = field(default_factory=dict)  # what continuing the run needs
    agent: object = field(default=None, metadata={"saved": False})  # a file cannot hold a `Custom` one

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The array settings of a `Custom` agent, as its run left them."""
        own = (name for name in self.checkpoint if name.startswith(OWN_ARRAY))
        return {name.removeprefix(OWN_ARRAY): self.checkpoint[name] for name in own}
