"""What a sweep found: tidy curves, means with bands, and a ranking."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.experiments.jobs import Batch, Job
from tabrl.intervals import mean_and_error, mean_interval
from tabrl.learning.runtime import scores
from tabrl.problems.mdp.model import MDP
from tabrl.results import frames
from tabrl.text import printable

if TYPE_CHECKING:
    import polars as pl

_ERRORS = ("td_error", "value_error")  # less is better


@dataclass(eq=False, repr=False)
class Sweep:
    """A `metric` is a column of the curves. It defaults to the tracked one, or else to what was earned."""

    problem: str
    model: MDP | None
    jobs: dict[str, Job]
    runs: dict[str, Batch]

    @property
    def clock(self) -> str:
        """The column that the budget is counted in."""
        return next(iter(self.jobs.values())).budget.clock

    @property
    def failures(self) -> pl.DataFrame:
        """The agent, seed and traceback of each run that failed."""
        import polars as pl

        rows = [
            (name, *failure)
            for name, batch in self.runs.items()
            for failure in sorted(batch.failures.items())
        ]
        return pl.DataFrame(rows, {"agent": pl.String, "seed": pl.Int64, "error": pl.String}, orient="row")

    def to_frame(self) -> pl.DataFrame:
        """A row for each agent, seed and point, with a column for each setting that varies."""
        import polars as pl

        finished = self._finished()
        points = next(iter(finished.values())).curves["steps"].shape[1]
        columns = {"seed": np.repeat(np.concatenate([batch.seeds for batch in finished.values()]), points)}
        for name in next(iter(finished.values())).curves:
            columns[name] = np.concatenate([batch.curves[name].ravel() for batch in finished.values()])
        rows = self._beside_settings({name: len(b.seeds) * points for name, b in finished.items()}, columns)
        return rows.filter(pl.col("td_error").is_not_null())  # points past the end of a run have no steps

    def means(self, metric: str | None = None) -> pl.DataFrame:
        """Each agent's mean curve over seeds, with a 95% interval at each point."""
        metric, parts = self.metric(metric), []
        for batch in self._finished().values():
            runs = (~np.isnan(batch.curves[metric])).sum(axis=0)
            parts.append([batch.curves[self.clock].mean(axis=0), *mean_interval(batch.curves[metric]), runs])
        names = (self.clock, "mean", "low", "high", "runs")
        columns = dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        return self._beside_settings(dict.fromkeys(self._finished(), len(parts[0][0])), columns)

    def ranking(self, metric: str | None = None, *, last: float = 1.0) -> pl.DataFrame:
        """The agents from best to worst, by the mean over seeds with its 95% interval.

        A run's score is its final tracked value, or its average over the `last` share of the curve.
        `tied_with` lists the ranks that a paired test cannot tell from this one, at 5% over all pairs.
        """
        metric, last = self.metric(metric), checks.number("last", last, 0, 1, above=True)
        finished = self._finished()
        seeds = np.unique(np.concatenate([batch.seeds for batch in finished.values()]))
        scores = np.full((len(seeds), len(finished)), np.nan)
        for place, batch in enumerate(finished.values()):
            scores[np.searchsorted(seeds, batch.seeds), place] = _scores(batch, metric, last)
        order = np.argsort(mean_and_error(scores)[0] * (1 if metric in _ERRORS else -1), kind="stable")
        scores = scores[:, order]
        tied = _indistinguishable(scores)
        columns: dict[str, Any] = dict(zip(("mean", "low", "high"), mean_interval(scores), strict=True))
        columns |= {"runs": (~np.isnan(scores)).sum(axis=0), "rank": np.arange(len(order)) + 1}
        columns["tied_with"] = [", ".join(map(str, np.flatnonzero(row) + 1)) for row in tied]
        table = self._beside_settings({list(finished)[place]: 1 for place in order}, columns)
        return table.select("rank", *(name for name in table.columns if name != "rank"))

    def metric(self, metric: str | None = None) -> str:
        """The metric named, checked, or the default one."""
        curves = [batch.curves for batch in self._finished().values()]
        known = [name for name in curves[0] if name not in ("steps", "episodes")]
        if metric is not None:
            return checks.choice("metric", metric, known)
        episodic = all(curve["episodes"][:, -1].all() for curve in curves)
        return known[-1] if known[-1] != "td_error" else "mean_return" if episodic else "reward_per_step"

    def optimum(self, metric: str | None = None) -> float:
        """The best that any policy could score on the metric; NaN without a model or a common measure."""
        gammas = {None if job.agent.averages else job.gamma for job in self.jobs.values()}
        if self.model is None or len(gammas) > 1:
            return np.nan
        return scores.best_possible(self.model, self.metric(metric), gammas.pop())

    def varied(self) -> dict[str, list[Any]]:
        """Each setting that differs between agents, with every agent's value: all numbers, or all text."""
        agents = [job.agent for job in self.jobs.values()]
        varied = {}
        for name in dict.fromkeys(name for agent in agents for name in agent.settings()):
            values: list[Any] = [agent.settings().get(name) for agent in agents]
            texts = [agent.setting_text(name) if name in agent.settings() else None for agent in agents]
            if len(set(texts) - {None}) > 1:
                plain = len({type(value) for value in values if value is not None}) == 1
                varied[name] = (
                    values
                    if plain and all(isinstance(v, int | float | str | None) for v in values)
                    else texts
                )
        return varied

    def _finished(self) -> dict[str, Batch]:
        finished = {name: batch for name, batch in self.runs.items() if len(batch.seeds)}
        if not finished:
            raise SettingError("No run of this sweep has finished.")
        return finished

    def _beside_settings(self, rows: dict[str, int], columns: dict[str, Any]) -> pl.DataFrame:
        places = {name: place for place, name in enumerate(self.jobs)}
        repeated = np.repeat([places[name] for name in rows], list(rows.values()))
        return frames.frame({"agent": list(self.jobs), **self.varied()})[repeated].hstack(
            frames.frame(columns)
        )

    def summary(self, metric: str | None = None) -> dict[str, Any]:
        """The facts that the repr shows, as plain data."""
        job = next(iter(self.jobs.values()))
        return {
            "problem": self.problem,
            "gamma": job.gamma,
            self.clock: getattr(job.budget, self.clock),
            "runs": sum(len(batch.seeds) for batch in self.runs.values()),
            "failures": self.failures.to_dicts(),
            "metric": self.metric(metric),
            "ranking": self.ranking(metric).to_dicts(),
        }

    def _title(self, metric: str | None = None) -> str:
        facts = self.summary(metric)
        failed = f", {len(facts['failures']):,} more failed" if facts["failures"] else ""
        return (
            f"{facts['runs']:,} runs of {facts[self.clock]:,} {self.clock} on {self.problem} at gamma "
            f"{facts['gamma']}{failed}, ranked by {facts['metric']} (95% intervals)"
        )

    def describe(self, metric: str | None = None) -> str:
        """The ranking as text."""
        if not any(len(batch.seeds) for batch in self.runs.values()):
            return f"A sweep on {self.problem} with no finished run"
        table = frames.as_text(self.ranking(metric).drop(self.varied()), 100)
        return f"{printable(self._title(metric))}\n{table}"

    __repr__ = describe

    def _repr_html_(self) -> str:
        return f"<div><b>{escape(self._title())}</b>{self.ranking()._repr_html_()}</div>"


def _scores(batch: Batch, metric: str, last: float) -> np.ndarray:
    curve = batch.curves[metric]
    if metric.startswith("value"):
        return curve[:, -1]
    weights = np.diff(batch.curves["episodes" if metric == "mean_return" else "steps"], axis=1, prepend=0)
    first = min(int(curve.shape[1] * (1 - last)), curve.shape[1] - 1)
    with np.errstate(invalid="ignore"):
        return np.nansum((curve * weights)[:, first:], axis=1) / weights[:, first:].sum(axis=1)


def _indistinguishable(scores: np.ndarray) -> np.ndarray:
    """(agents, agents) bool, from (seeds, agents) scores: paired t tests with Holm's correction."""
    from scipy.special import stdtr

    agents = scores.shape[1]
    chance = np.empty((agents, agents))
    with np.errstate(invalid="ignore", divide="ignore"):
        for agent in range(agents):
            mean, error, count = mean_and_error(scores - scores[:, [agent]])
            distance = np.where(np.isinf(mean), np.inf, abs(mean) / error)
            chance[agent] = np.nan_to_num(2 * stdtr(count - 1, -distance), nan=1.0)
    rising = np.sort(chance[np.triu_indices(agents, 1)])
    kept = rising > 0.05 / np.arange(len(rising), 0, -1)
    return (chance >= (rising[kept.argmax()] if kept.any() else np.inf)) & ~np.eye(agents, dtype=bool)
