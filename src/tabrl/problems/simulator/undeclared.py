"""How the loop steps a compiled simulator that has floats behind bins, or integers met on first sight."""

import math

import numpy as np

from tabrl.kernels import hashing
from tabrl.kernels.learning import environments
from tabrl.kernels.users.undeclared import CUT, WORKSPACE
from tabrl.problems.connection import Request
from tabrl.problems.simulator.connection import CompiledConnection, saved_state
from tabrl.problems.spaces.discovered import Discovered, DiscoveredRows, binned_in
from tabrl.problems.spaces.indexing import Capacity
from tabrl.problems.spaces.intervals import Binned
from tabrl.problems.spaces.labels import Labels

SPARE = 1 << 15  # rows, so that a chunk is long enough to hide the cost of a call
SPARSEST = 16  # cells for each state, in a box that is worth having


class UndeclaredConnection(CompiledConnection):
    """`like` is a state of zeros. With `masked`, the compiled function notes each state's legal actions."""

    def __init__(
        self,
        address: int,
        states: Labels,
        actions: Labels,
        time_limit: int | None,
        like: float | tuple[float, ...],
        masked: bool,
        request: Request,
    ) -> None:
        super().__init__(address, states, actions, time_limit)
        self._space, self._arrays = np.zeros(1, WORKSPACE), dict[str, np.ndarray]()
        self._space["generator"] = self._stream.address
        mask = np.ones(actions.size, bool)
        self._point_to(mask=mask)
        pieces = address, self._space.ctypes.data, self._stream.words
        self.environment = environments.Masked(*pieces, mask) if masked else environments.Compiled(*pieces)
        bins = binned_in(states)
        if bins is not None:
            self._point_to(here=saved_state(request, len(bins.parts)), **_cuts(bins))
        self._met: DiscoveredRows | None = None
        if isinstance(states, Discovered):
            tuples = bins is None and isinstance(like, tuple)
            rows = states.rows[: states.size] if isinstance(states, DiscoveredRows) else states.met
            known = np.array(rows, np.int64).reshape(states.size, np.size(like) if tuples else 1)
            self._met = DiscoveredRows(states.by, known, np.array([states.size]), tuples)
            if bins is None:
                stands = 0 <= request.state < states.size
                self._point_to(
                    here=known[request.state].copy() if stands else np.zeros(known.shape[1], np.int64)
                )
            self.states, self.capacity = [self._met], Capacity(self._met, actions.size, SPARE)
            self.make_room()

    def _point_to(self, **arrays: np.ndarray) -> None:
        self._arrays |= arrays
        for name, array in arrays.items():
            self._space[name] = array.ctypes.data

    def make_room(self) -> int:
        steps, met = super().make_room(), self._met
        if met is not None and self.rows(0) > self._space["capacity"][0]:
            table = hashing.tuple_index(met.rows[: met.size], self.rows(0))
            met.rows, met.count, self._space["capacity"] = table.keys, table.size, len(table.keys)
            self._point_to(**table._asdict(), **_shortcuts(table.keys[: met.size]))
        return steps

    def snapshot(self) -> dict[str, np.ndarray]:
        return {"here": self._arrays["here"]} if "cuts" in self._arrays else {}


def _shortcuts(keys: np.ndarray) -> dict[str, np.ndarray]:
    """The box around the keys, as each dimension's start and extent, and its cells, all still unmet."""
    spans = [
        (int(column.min()), int(column.max()) - int(column.min()) + 1) for column in keys.T if len(column)
    ]
    volume = math.prod(extent for _, extent in spans)
    if volume > SPARSEST * len(keys):
        spans, volume = [(0, 0)] * keys.shape[1], 0
    return {"box": np.array(spans, np.int64), "shortcuts": np.full(volume, hashing.ABSENT, np.int32)}


def _cuts(bins: Binned) -> dict[str, np.ndarray]:
    cuts, edges = np.zeros(len(bins.parts), CUT), list[float]()
    for place, part in enumerate(bins.parts):
        width = (part.edges[-1] - part.edges[0]) / (part.size - 2) if part.size > 2 else 1.0
        cuts[place] = len(edges), part.size, (part.edges or [0.0])[0] - width, 1 / width
        edges += [-math.inf, *part.edges, math.nan]
    return {"cuts": cuts, "edges": np.array(edges)}
