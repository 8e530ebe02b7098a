"""What a sweep found: its runs, tidy curves, means with bands, and a ranking."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tabrl import checks
from tabrl.errors import FileError, SettingError, suggestion
from tabrl.experiments import ranking
from tabrl.experiments.batches import Batch, measured
from tabrl.experiments.lineups import Setting, settings_of
from tabrl.experiments.seatings import name_of
from tabrl.experiments.store import Store
from tabrl.files import PathLike
from tabrl.games.files import load_result
from tabrl.games.lineups import policy_label
from tabrl.intervals import mean_and_error, mean_interval
from tabrl.learning.agents.names import as_agent
from tabrl.learning.runtime.curves import NEVER, Budget
from tabrl.results import frames
from tabrl.text import printable

if TYPE_CHECKING:
    import polars as pl

Best = Literal["highest", "lowest"]
_OWN_COLUMNS = {"agent", "seed", "rank", "mean", "low", "high", "runs", "tied_with"}


@dataclass
class Entry:
    """One of the things compared."""

    text: str  # with every setting
    settings: dict[str, Setting]
    batch: Batch


@dataclass(eq=False, repr=False)
class Sweep:
    """The runs of a `sweep`. Printing it shows the ranking.

    A *metric* is a column of the curves, or the name of a measure. It defaults to the tracked one; or else to
    the error of a prediction, and to what a learner earned.

    Attributes
    ----------
    problem : str
        The problem's name.
    gamma : float
        The discount.

    Examples
    --------
    >>> found = tabrl.sweep("forest", ["q-learning"], seeds=3, steps=1000)
    >>> found.runs().columns
    ['agent', 'seed', 'steps', 'episodes']
    """

    problem: str
    gamma: float
    budget: Budget
    predicts: bool
    entries: dict[str, Entry]
    best_possible: Callable[[str], float] | None = None

    @classmethod
    def load(cls, *folders: PathLike) -> Sweep:
        """Open stored runs as they are, without their problem.

        Parameters
        ----------
        *folders : path
            The `out` of a sweep; or some of its subfolders, if it holds several sweeps.
        """
        paths = [Path(folder).expanduser() for folder in folders]
        files = [
            file for path in paths for file in (*path.glob("settings.json"), *path.glob("*/settings.json"))
        ]
        stores = [(store, store.read()) for store in (Store.at(file.parent) for file in sorted(files))]
        sweeps: dict[str, dict[str, tuple[Store, Batch]]] = {}
        for store, batch in (pair for pair in stores if len(pair[1].seeds)):
            own = ("agent", "learners", "behaviour")
            key = repr({name: value for name, value in store.settings.items() if name not in own})
            while store.settings["agent"] in sweeps.get(key, ()):
                key += "+"
            sweeps.setdefault(key, {})[store.settings["agent"]] = store, batch
        if len(sweeps) != 1:
            groups = "; ".join(
                " ".join(store.folder.name for store, _ in one.values()) for one in sweeps.values()
            )
            several = f"the runs of {len(sweeps)} sweeps. Name the subfolders of one: {groups}"
            raise FileError(f"{', '.join(map(str, paths))} holds {several if sweeps else 'no stored run'}.")
        (found,) = sweeps.values()
        entries = {}
        for text, (_, batch) in sorted(found.items()):
            name, settings = text, {}
            with suppress(SettingError):  # a text that only names the user's functions or tables
                name, settings = repr(as_agent(text)), settings_of(as_agent(text))
            entries[name] = Entry(text, settings, batch)
        saved = next(iter(found.values()))[0].settings
        steps, episodes, stable = (saved.get(name) or NEVER for name in ("steps", "episodes", "stable"))
        budget = Budget(steps, episodes, saved["points"], stable)
        return cls(saved["problem"], saved["gamma"], budget, saved["policy"] is not None, entries)

    @property
    def clock(self) -> str:
        """The column that the budget is counted in."""
        return self.budget.clock

    @property
    def failures(self) -> pl.DataFrame:
        """The agent, seed and traceback of each run that failed."""
        import polars as pl

        rows = [
            (name, *one)
            for name, entry in self.entries.items()
            for one in sorted(entry.batch.failures.items())
        ]
        return pl.DataFrame(rows, {"agent": pl.String, "seed": pl.Int64, "error": pl.String}, orient="row")

    def runs(self) -> pl.DataFrame:
        """A row for each run: its agent, seed, steps, episodes, last tracked value and measures."""
        batches = self._finished().values()
        columns = {"seed": np.concatenate([batch.seeds for batch in batches])}
        for name in (name for name in self._curves() if name in ranking.STANDINGS):
            columns[name] = np.concatenate([batch.curves[name][:, -1] for batch in batches])
        for name in self.measures:
            columns[name] = np.concatenate([measured(batch, name) for batch in batches])
        return self._beside_settings({name: len(b.seeds) for name, b in self._finished().items()}, columns)

    def result(self, agent: object, seed: int) -> Any:
        """What `learn` returned for one run, if the sweep had `keep=True`.

        Parameters
        ----------
        agent : str or agent
            Its name, as in the column `agent`, or the agent or lineup itself.
        seed : int
            The run's seed.
        """
        name = self._name_of(agent)
        batch = self.entries[name].batch
        if seed in batch.failures:
            raise SettingError(f"The run of {name} with the seed {seed} failed:\n{batch.failures[seed]}")
        if seed not in batch.seeds:
            raise SettingError(f"{name} has no run with the seed {seed!r}.")
        if seed not in batch.results:
            raise SettingError("This sweep kept no results. Give it keep=True, or call learn with the seed.")
        kept = batch.results[seed]
        return load_result(kept) if isinstance(kept, Path) else kept

    def _name_of(self, agent: object) -> str:
        if isinstance(agent, str) and agent in self.entries:
            return agent
        texts = {entry.text: name for name, entry in reversed(self.entries.items())}
        if isinstance(agent, list | tuple) and (name := name_of(list(map(_text_of, agent)))) in texts:
            return texts[name]
        with suppress(SettingError, KeyError):
            return texts[as_agent(agent).text()]
        if repr(agent) in self.entries and not hasattr(agent, "text"):
            return repr(agent)
        raise SettingError(f"The sweep has no agent {agent!r}.{suggestion(agent, self.entries)}")

    def to_frame(self) -> pl.DataFrame:
        """A row for each agent, seed and point, with a column for each setting that varies."""
        batches = self._finished().values()
        columns = {name: np.concatenate([batch.curves[name] for batch in batches]) for name in self._curves()}
        points = columns["steps"].shape[1]
        seeds = np.repeat(np.concatenate([batch.seeds for batch in batches]), points)
        flat = {"seed": seeds} | {name: column.ravel() for name, column in columns.items()}
        rows = self._beside_settings(
            {name: len(b.seeds) * points for name, b in self._finished().items()}, flat
        )
        return rows.filter(np.diff(columns["steps"], axis=1, prepend=0).ravel() > 0)  # a run may end early

    def means(self, metric: str | None = None) -> pl.DataFrame:
        """Each agent's mean curve over seeds, with a 95% interval at each point.

        Parameters
        ----------
        metric : str, optional
            A column of the curves. A run that has ended keeps its tracked value, and drops out of the others.
        """
        metric, parts = self.metric(metric, curve=True), {}
        for name, batch in self._finished().items():
            reached = np.diff(batch.curves["steps"], axis=1, prepend=0).any(axis=0)
            clock, curve = batch.curves[self.clock][:, reached], batch.curves[metric][:, reached]
            parts[name] = [clock.max(axis=0), *mean_interval(curve), (~np.isnan(curve)).sum(axis=0)]
        names = (self.clock, "mean", "low", "high", "runs")
        columns = dict(zip(names, map(np.concatenate, zip(*parts.values(), strict=True)), strict=True))
        return self._beside_settings({name: len(part[0]) for name, part in parts.items()}, columns)

    def ranking(
        self, metric: str | None = None, *, last: float = 1.0, best: Best | None = None
    ) -> pl.DataFrame:
        """The agents from best to worst, by the mean over seeds with its 95% interval.

        `tied_with` lists the ranks that a paired test cannot tell from this one, at 5% over all pairs.

        Parameters
        ----------
        metric : str, optional
            A run's score is its measure, its last tracked value, its steps, or its average over the curve.
        last : float
            The share of the curve to average over, counted from its end.
        best : {"highest", "lowest"}, optional
            By default the lowest of errors, regret, steps and episodes, and the highest of all else.
        """
        metric, last = self.metric(metric), checks.number("last", last, 0, 1, above=True)
        finished = self._finished()
        seeds = np.unique(np.concatenate([batch.seeds for batch in finished.values()]))
        scores = np.full((len(seeds), len(finished)), np.nan)
        for place, batch in enumerate(finished.values()):
            scores[np.searchsorted(seeds, batch.seeds), place] = ranking.scores(batch, metric, last)
        sign = 1 if self.best(metric, best) == "lowest" else -1
        order = np.argsort(mean_and_error(scores)[0] * sign, kind="stable")
        scores = scores[:, order]
        columns: dict[str, object] = dict(zip(("mean", "low", "high"), mean_interval(scores), strict=True))
        columns |= {"runs": (~np.isnan(scores)).sum(axis=0), "rank": np.arange(len(order)) + 1}
        tied = ranking.indistinguishable(scores)
        columns["tied_with"] = [", ".join(map(str, np.flatnonzero(row) + 1)) for row in tied]
        table = self._beside_settings({list(finished)[place]: 1 for place in order}, columns)
        return table.select("rank", *(name for name in table.columns if name != "rank"))

    @property
    def measures(self) -> list[str]:
        """The names of the numbers that each run has one of."""
        return list(dict.fromkeys(name for batch in self._finished().values() for name in batch.measures))

    def metric(self, metric: str | None = None, *, curve: bool = False) -> str:
        """The metric named, checked, or the default one; with `curve`, among those that have a curve."""
        curves, batches = self._curves(), self._finished().values()
        if metric is not None:
            drawn = [name for name in curves if name not in ("steps", "episodes")]
            return checks.choice("metric", metric, drawn if curve else [*curves, *self.measures])
        for name in (name for name in ranking.STANDINGS[2:] if name in curves):
            return name
        if self.predicts:
            exact = not curve and not any(np.isnan(measured(batch, "value_error")).any() for batch in batches)
            return "value_error" if exact else "td_error"
        episodic = any(batch.curves["episodes"][:, -1].any() for batch in batches)
        earned = "mean_return" if episodic else "reward_per_step"
        zero_sum = f"{earned}_0" in curves and not any((abs(b.curves[earned]) > 1e-9).any() for b in batches)
        return f"{earned}_0" if zero_sum else earned  # the mean over such players says nothing

    def best(self, metric: str | None = None, best: Best | None = None) -> str:
        """Which end of the metric ranks first."""
        usual = "lowest" if ranking.is_cost(self.metric(metric)) else "highest"
        return checks.choice("best", best or usual, ("highest", "lowest"))

    def optimum(self, metric: str | None = None) -> float:
        """The best that any policy could score on the metric; NaN without a model or a common criterion."""
        metric = self.metric(metric)
        return self.best_possible(metric) if self.best_possible and metric not in self.measures else np.nan

    def varied(self) -> dict[str, list[Setting]]:
        """Each setting that differs between agents, with every agent's value: all numbers, or all text."""
        settings = [entry.settings for entry in self.entries.values()]
        taken, varied = _OWN_COLUMNS.union(self._curves(), self.measures), {}
        for name in dict.fromkeys(name for own in settings for name in own):
            if len({own[name] for own in settings if name in own}) > 1:
                values = [own.get(name) for own in settings]
                kinds = {type(value) for value in values if value is not None}
                alike = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else str
                varied[name + "_" * (name in taken)] = [None if v is None else alike(v) for v in values]
        return varied

    def _finished(self) -> dict[str, Batch]:
        finished = {name: entry.batch for name, entry in self.entries.items() if len(entry.batch.seeds)}
        if not finished:
            raise SettingError("No run of this sweep has finished.")
        return finished

    def _curves(self) -> list[str]:
        return list(next(iter(self._finished().values())).curves)

    def _beside_settings(self, rows: dict[str, int], columns: Mapping[str, object]) -> pl.DataFrame:
        places = {name: place for place, name in enumerate(self.entries)}
        repeated = np.repeat([places[name] for name in rows], list(rows.values()))
        agents = frames.frame({"agent": list(self.entries), **self.varied()})
        return agents[repeated].hstack(frames.frame(columns))

    def summary(self, metric: str | None = None, best: Best | None = None) -> dict[str, object]:
        """The facts that the repr shows, as plain data."""
        return {
            "problem": self.problem,
            "gamma": self.gamma,
            self.clock: getattr(self.budget, self.clock),
            **({} if self.budget.stable == NEVER else {"stable": self.budget.stable}),
            "runs": sum(len(batch.seeds) for batch in self._finished().values()),
            "failures": self.failures.to_dicts(),
            "metric": self.metric(metric),
            "ranking": self.ranking(metric, best=best).to_dicts(),
        }

    def _title(self, metric: str | None = None, best: Best | None = None) -> str:
        steps = np.concatenate([batch.curves[self.clock][:, -1] for batch in self._finished().values()])
        cap = getattr(self.budget, self.clock)
        length = f"{cap:,} {self.clock}"
        if self.budget.stable != NEVER:
            length = f"up to {length} ({np.count_nonzero(steps < cap):,} ended sooner)"
        return (
            f"{len(steps):,} runs of {length} on {self.problem} at gamma {self.gamma}, "
            f"ranked by {self.metric(metric)}, {self.best(metric, best)} first (95% intervals)"
        )

    def _failure_lines(self) -> list[str]:
        lines = []
        for name, entry in self.entries.items():
            if failures := entry.batch.failures:
                cause = failures[min(failures)].strip().splitlines()[-1]
                runs = len(failures) + len(entry.batch.seeds)
                lines.append(f"{name} failed in {len(failures):,} of {runs:,} runs: {cause}")
        return lines

    def describe(self, metric: str | None = None, best: Best | None = None) -> str:
        """The ranking as text, and who failed."""
        failures = list(map(printable, self._failure_lines()))
        if not any(len(entry.batch.seeds) for entry in self.entries.values()):
            return "\n".join([printable(f"A sweep on {self.problem} with no finished run"), *failures])
        table = frames.as_text(self.ranking(metric, best=best).drop(self.varied()), 100)
        return "\n".join([printable(self._title(metric, best)), table, *failures])

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        failures = "".join(f"<p>{escape(line)}</p>" for line in self._failure_lines())
        return f"<div><b>{escape(self._title())}</b>{self.ranking()._repr_html_()}{failures}</div>"


def _text_of(entry: object) -> str:
    with suppress(SettingError):
        return as_agent(entry).text()
    return policy_label(entry)
