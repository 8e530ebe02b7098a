"""Counting and recording the iterations of a solve."""

from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning.bellman import EPS, Backup, SparseModel, largest

MAX_ITERATIONS = 1_000_000


class History:
    """A row for each iteration: how far the values moved, how many choices changed, and the time so far."""

    def __init__(self) -> None:
        self._began = perf_counter()
        self._rows: list[tuple[float, int, float]] = []
        self._v: np.ndarray | float = 0.0
        self._policy: np.ndarray | None = None

    def begin(self, v: np.ndarray | None = None, policy: np.ndarray | None = None) -> None:
        """What the next iteration is compared with. Values start at 0, and a policy from where it was."""
        self._v = 0.0 if v is None else v.copy()
        self._policy = self._policy if policy is None else policy.copy()

    def add(self, v: np.ndarray, policy: np.ndarray, q: np.ndarray | None) -> None:
        if q is not None and self._policy is not None:  # rounding makes tied actions take turns
            better = q.take(policy) > q.take(self._policy) + 16 * EPS * largest(v)
            policy = np.where(better, policy, self._policy)
        changes = len(policy) if self._policy is None else int(np.count_nonzero(policy != self._policy))
        self._rows.append((float(abs(v - self._v).max()), changes, perf_counter() - self._began))
        self.begin(v, policy)

    def columns(self) -> dict[str, np.ndarray]:
        delta, changes, seconds = np.array(self._rows).reshape(-1, 3).T.copy()
        return {
            "iteration": np.arange(1, len(delta) + 1),
            "delta": delta,
            "policy_changes": changes.astype(np.int64),
            "seconds": seconds,
        }


@dataclass
class Effort:
    """What a solve has done, and how long it may go on."""

    limit: int = MAX_ITERATIONS
    iterations: int = 0
    route: str = ""
    history: History | None = field(default=None, repr=False)
    _latest: tuple[np.ndarray, Backup] | None = field(default=None, repr=False)

    def backup(self, model: SparseModel, gamma: float, v: np.ndarray, last: Backup | None) -> Backup:
        """A backup that may be the method's last, and so is kept for the proof. `v` must not change."""
        self._latest = v, model.backup(gamma, v, last)
        return self._latest[1]

    def last_backup(self, model: SparseModel, gamma: float, v: np.ndarray) -> Backup:
        """The backup of the values that a method returned, which it may have made already."""
        latest, self._latest = self._latest, None
        if latest and latest[0] is v:
            return latest[1]
        del latest  # its memory is needed
        return model.backup(gamma, v)

    def forget(self) -> None:
        self._latest = None

    def begin(self, v: np.ndarray | None = None, policy: np.ndarray | None = None) -> None:
        if self.history:
            self.history.begin(v, policy)

    def restart(self) -> None:
        """Forget an attempt on a model that turned out to need another reduction."""
        self.iterations, self.route, self.history = 0, "", self.history and History()

    def spend(self, v: np.ndarray, policy: np.ndarray, q: np.ndarray | None = None) -> None:
        """Count an iteration that ended with these values and this policy, which may be greedy for `q`."""
        self.count(1)
        if self.history:
            self.history.add(v, policy, q)

    def count(self, iterations: int) -> None:
        self.iterations += iterations
        if self.iterations > self.limit:
            raise SolveError(
                f"The values had not converged after {self.limit:,} iterations. "
                "Raise max_iterations or tol, or leave the method to tabrl.",
            )
