"""Planning with a discount, beside QuantEcon's methods and mdpsolver, all to an accuracy of 1e-6.

Each peer runs in a child process, which is stopped once it is too slow to be the best. Its answer counts
only if it is accurate.
"""

import gc
import multiprocessing
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

import tabrl
from benchmarks.common import header, row
from benchmarks.economies import Arrays, bus_engine, growth, matrix, savings

TOL = 1e-6
REPEATING = 0.7  # seconds
MOST_LISTS = 5_000_000  # pairs; mdpsolver takes a Python list for each, which would need many gigabytes
CAP = 2.0  # seconds that a peer may take, or ten times tabrl's time if that is more


def _arrays(successors: np.ndarray, chances: Any, R: np.ndarray) -> Arrays:
    """From (S, A, K) successors and their probabilities."""
    return Arrays(matrix(successors, chances, len(R)), R)


def random_sparse(states: int, actions: int, outcomes: int, certain: float = 0.0) -> Arrays:
    """The share `certain` of the pairs have one outcome. Good policies then find loops, and mix slowly."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(outcomes), (states, actions))
    successors, R = rng.integers(states, size=chances.shape), rng.random((states, actions))
    alike = rng.random(R.shape) < certain
    successors[alike] = successors[alike, :1]
    return _arrays(successors, chances, R)


def slippery_grid(side: int, goal: tuple[float, float], slip: float = 0.2) -> Arrays:
    """Each step costs 1, until an absorbing goal at the given shares of the height and width."""
    line, column = np.divmod(np.arange(side * side), side)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    reached = np.column_stack(
        [(line + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1) for down, right in moves]
    )
    home = round(goal[0] * (side - 1)) * side + round(goal[1] * (side - 1))
    R = np.full(reached.shape, -1.0)
    reached[home], R[home] = home, 0
    return _arrays(reached[:, (np.arange(4)[:, None] + (0, 1, 3)) % 4], (1 - slip, slip / 2, slip / 2), R)


def queue(states: int) -> Arrays:
    """Choose how fast to serve a queue, at a cost that grows with the speed and with its length."""
    length, speed = np.arange(states), np.array([0.2, 0.3, 0.4, 0.5])
    successors = (length[:, None, None] + np.zeros((4, 1), int) + (-1, 0, 1)).clip(0, states - 1)
    chances = np.column_stack([speed, 0.65 - speed, np.full(4, 0.35)])
    return _arrays(successors, chances, -0.004 * length[:, None] - 4 * speed**2)


def stock(states: int, orders: int = 8, demands: int = 8) -> Arrays:
    """Order up to a few units a day against uniform demand, paying for each order and for holding."""
    level, order, demand = np.ogrid[:states, :orders, :demands]
    shelf = np.minimum(level + order, states - 1)
    R = 5 * np.minimum(shelf, demand).mean(axis=2) - (2 * order + 3 * (order > 0) + 0.001 * shelf)[..., 0]
    return _arrays(np.maximum(shelf - demand, 0), 1 / demands, R)


def models() -> list[tuple[str, float, Callable[[], Arrays]]]:
    return [
        ("random, 8 × 10", 0.99, partial(random_sparse, 100_000, 8, 10)),
        ("random, 4 × 5", 0.95, partial(random_sparse, 20_000, 4, 5)),
        ("random, 4 × 3", 0.95, partial(random_sparse, 1_000_000, 4, 3)),
        ("random, 4 × 2, 70% certain", 0.99, partial(random_sparse, 200_000, 4, 2, 0.7)),
        ("grid, goal in a corner", 0.999, partial(slippery_grid, 300, (1, 1))),
        ("grid, goal inside", 0.99, partial(slippery_grid, 200, (0.3, 0.6), 0.4)),
        ("queue", 0.999, partial(queue, 50_000)),
        ("inventory", 0.999, partial(stock, 20_000)),
        ("savings, 7 wages", 0.96, partial(savings, 300, 7)),
        ("savings, 5,000 choices", 0.96, partial(savings, 5000, 1)),
        ("growth", 0.95, partial(growth, 1500)),
        ("bus engine", 0.9999, partial(bus_engine, 90)),
        ("bus engine, fine", 0.9999, partial(bus_engine, 2000)),
    ]


def fastest(run: Callable[[], Any], repeats: int = 3, enough: float = REPEATING) -> tuple[float, Any]:
    times = []
    while len(times) < repeats and sum(times) < enough:
        begin = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - begin)
    return min(times), answer


def _pairs(arrays: Arrays) -> tuple[np.ndarray, np.ndarray]:
    return arrays.pairs or np.divmod(np.arange(arrays.R.size), arrays.R.shape[1])


Peers = Iterator[Callable[[], tuple[float, np.ndarray]] | None]
PEERS = [
    "QuantEcon MPI",
    "QuantEcon PI",
    "QuantEcon VI",
    "mdpsolver MPI",
    "mdpsolver PI",
    "mdpsolver MPI, Gauss–Seidel",
]


def _quantecon(arrays: Arrays, gamma: float) -> Peers:
    from quantecon.markov import DiscreteDP

    def solve(model: DiscreteDP, method: str) -> np.ndarray:
        # Its values are within half of epsilon.
        # Its policy iteration can cycle among ties, so that keeps its usual cap.
        return model.solve(method, epsilon=2 * TOL, max_iter=None if method == "pi" else 10**7).v

    tiny, model = (
        DiscreteDP(own.R.ravel(), sparse.csr_matrix(own.P), beta, *_pairs(own))
        for own, beta in ((growth(10) if arrays.pairs else random_sparse(10, 2, 2), 0.5), (arrays, gamma))
    )
    for method in ("mpi", "pi", "vi"):
        solve(tiny, method)  # compiles
        yield partial(fastest, partial(solve, model, method))


def _mdpsolver(arrays: Arrays, gamma: float) -> Peers:
    import mdpsolver

    if arrays.R.size > MOST_LISTS:
        yield from [None] * 3
        return
    P, model = arrays.P, mdpsolver.model()
    state_indptr = _pairs(arrays)[0].searchsorted(np.arange(P.shape[1] + 1))

    def nested(flat: list[Any], *indptrs: np.ndarray) -> list[Any]:
        for indptr in indptrs:
            flat = [flat[begin:end] for begin, end in pairwise(indptr.tolist())]
        return flat

    def run(algorithm: str, update: str) -> tuple[float, np.ndarray]:
        # Only once, since a second solve would start from the first one's answer.
        seconds, _ = fastest(partial(model.solve, algorithm, TOL, update), repeats=1)
        return seconds, np.array(model.getValueVector())

    gc.disable()  # millions of small lists would set it off again and again
    model.mdp(
        gamma,
        nested(arrays.R.ravel().tolist(), state_indptr),
        tranMatProbs=nested(P.data.tolist(), P.indptr, state_indptr),
        tranMatColumns=nested(P.indices.tolist(), P.indptr, state_indptr),
    )
    gc.enable()
    for settings in (("mpi", "standard"), ("pi", "standard"), ("mpi", "gs")):
        yield partial(run, *settings)


def _within(seconds: float, run: Callable[[], Any]) -> Any:
    """The answer of a forked child, or None if it takes longer."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(run()))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else None
    finally:
        child.kill()
        child.join()


def _peak(run: Callable[[], Any]) -> int:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory(mdp: tabrl.MDP, solve: Callable[[tabrl.MDP], Any]) -> str:
    """The peak in solving, the model included, as a multiple of the model's arrays."""
    solve(replace(mdp))  # the compiler's own memory is not the subject
    return f"{1 + _peak(lambda: solve(replace(mdp))) / _size(mdp):.2f}×"


def _size(mdp: tabrl.MDP) -> int:
    return sum(value.nbytes for value in vars(mdp).values() if isinstance(value, np.ndarray))


def _compare(name: str, gamma: float, build: Callable[[], Arrays]) -> tuple[list[str], list[str], float]:
    arrays = build()
    assemble = partial(tabrl.MDP.from_arrays, arrays.P, arrays.R, pairs=arrays.pairs, gamma=gamma)
    building, mdp = fastest(assemble)
    truth = tabrl.solve(mdp, tol=TOL / 20).v  # which also compiles
    seconds, result = fastest(lambda: tabrl.solve(replace(mdp), tol=TOL), repeats=5)
    cap = max(CAP, 10 * seconds)
    cells, best = [], cap
    for peer in chain(_quantecon(arrays, gamma), _mdpsolver(arrays, gamma)):
        # An attempt that ends within REPEATING is repeated, so a peer that could be the best needs this long.
        limit = min(cap, 2 * best + REPEATING)
        if peer is None:
            cells.append("not run")
        elif (answer := _within(limit, peer)) is None:
            cells.append(f"> {max(limit - REPEATING, limit / 2) / seconds:.0f}×")
        elif (error := abs(answer[1] - truth).max()) > 1.1 * TOL:
            cells.append(f"({answer[0] / seconds:.1f}×, off by {error:.0e})")
        else:
            cells.append(f"{answer[0] / seconds:.1f}×")
            best = min(best, answer[0])
    speed = [
        name,
        f"{mdp.states.size:,}",
        str(gamma),
        f"{seconds:.3g} s",
        *cells,
        f"**{best / seconds:.1f}×**",
    ]
    costs = [
        name,
        result.method,
        f"{building:.3f} s",
        f"{_size(mdp) / 1e6:.3g} MB",
        f"{_peak(assemble) / _size(mdp):.2f}×",
        memory(mdp, tabrl.solve),
    ]
    return speed, costs, best / seconds


def _table(titles: list[str], *rows: list[str]) -> None:
    header(*titles)
    for cells in rows:
        row(*cells)
    print()


def main() -> None:
    speeds, costs, ratios = zip(*(_compare(*model) for model in models()), strict=True)
    print("Time to solve, as a multiple of tabrl's:\n")
    _table(["Model", "States", "γ", "tabrl", *PEERS, "Best peer"], *speeds)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×.\n")
    _table(["Model", "Route", "Building", "Its arrays", "Peak in building", "Peak in solving"], *costs)
    lake = tabrl.MDP.from_gymnasium("FrozenLake-v1")
    for gamma in (0.99, 1.0):
        seconds, _ = fastest(partial(tabrl.solve, lake, gamma=gamma), repeats=200)
        print(f"FrozenLake-v1 (16 states) at γ = {gamma}: {1000 * seconds:.2f} ms.")
