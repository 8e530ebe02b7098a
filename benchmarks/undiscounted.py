"""Planning without a discount, beside the model checker Storm, both proven to 1e-6.

Storm runs its sound topological method. It gives values alone, and tabrl a policy too. Neither's time
includes building the model. The published models are read from the folder `qvbs` in TABRL_TEST_DATA.
"""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tabrl
from benchmarks.common import header, row
from benchmarks.planning import TOL, fastest, memory
from benchmarks.protocols import Reachability, published, shared_channel, shared_coin


def models() -> Iterator[tuple[str, Callable[[], Reachability]]]:
    for path in sorted(Path(os.environ.get("TABRL_TEST_DATA", "."), "qvbs").glob("*.npz")):
        yield path.stem, partial(published, path)
    yield "shared coin, 6 processes", partial(shared_coin, 6, 2)
    yield "shared channel, 3 stations", partial(shared_channel, 3, 9, 8)


def _write(model: Reachability, path: Path) -> None:
    """Storm's explicit format: a line for each state, action and outcome. Terminal states stay put."""
    size, pairs = len(model.choices), model.P.shape[0]
    first_pair = model.choices.cumsum() - model.choices
    labels = np.where(model.goal, " goal", np.where(model.avoid, " avoid", "")).astype("U11")
    labels[model.initial] += " init"
    state, action, outcome = (
        pl.DataFrame({"place": place, "a": a, "b": b}).select("place", line=pl.format(form, "a", "b"))
        for form, place, a, b in (
            ("state {} [0]{}", model.P.indptr[first_pair].astype(int), np.arange(size), labels),
            (
                "\taction {} [{}]",
                model.P.indptr[:-1].astype(int),
                np.arange(pairs) - first_pair.repeat(model.choices),
                np.zeros(pairs) if model.reward is None else model.reward,
            ),
            ("\t\t{} : {}", np.arange(model.P.nnz), model.P.indices, model.P.data),
        )
    )
    with path.open("wb") as file:
        sizes = f"@nr_states\n{size}\n@nr_choices\n{pairs}\n"
        file.write(f"@type: MDP\n@parameters\n\n@reward_models\nr\n{sizes}@model\n".encode())
        lines = pl.concat([state, action, outcome]).sort("place", maintain_order=True).select("line")
        lines.write_csv(file, include_header=False, quote_style="never")


def storm(model: Reachability) -> Callable[[], float]:
    """What solves the model, once Storm has read it."""
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        _write(model, path := Path(folder, "model.drn"))
        built = stormpy.build_model_from_drn(str(path))
    chance = 'Pmax=? [!"avoid" U "goal"]' if model.avoid.any() else 'Pmax=? [F "goal"]'
    question = stormpy.parse_properties(chance if model.reward is None else 'Rmax=? [F "goal"]')[0]
    settings = stormpy.environments.sound()
    solver = settings.solver().min_max()
    solver.method, solver.precision = stormpy.environments.MinMaxMethod.TOPOLOGICAL, stormpy.Rational(TOL)
    solver.relative_termination_criterion = False
    check = partial(stormpy.model_checking, built, question, environment=settings)
    return lambda: check().get_value(model.initial)


def main() -> None:
    header("Model", "States", "tabrl", "Storm", "Storm's time ÷ tabrl's", "Peak in solving")
    ratios = []
    for name, build in models():
        model = build()
        mdp = model.mdp()
        peak = memory(mdp, partial(tabrl.solve, tol=TOL))  # which also compiles
        ours, result = fastest(lambda mdp=mdp: tabrl.solve(replace(mdp), tol=TOL), repeats=5)
        theirs, value = fastest(storm(model), repeats=5)
        found = result.value(model.initial)
        assert abs(found - value) <= 2 * TOL, (name, found, value)
        assert model.reference is None or abs(found - model.reference) <= TOL
        ratios.append(theirs / ours)
        row(name, f"{mdp.states.size:,}", f"{ours:.3f} s", f"{theirs:.3f} s", f"**{ratios[-1]:.1f}×**", peak)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×.")
