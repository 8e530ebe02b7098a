"""Which stored runs are a job's own: those whose settings, digest and behaviour all agree with it."""

import hashlib
import uuid
import warnings
from collections.abc import Sequence

import numpy as np

from tabrl import __version__, checks
from tabrl.digests import digest
from tabrl.experiments.batches import Batch, joined
from tabrl.experiments.jobs import Job
from tabrl.experiments.lineups import Solo
from tabrl.experiments.store import VERSION, Settings, Store
from tabrl.files import PathLike
from tabrl.learning.runtime.learner import Player
from tabrl.problems.protocol import Playable
from tabrl.problems.sameness.snapshot import Snapshot


def stored(
    out: PathLike, problem: Playable, jobs: Sequence[Job], seeds: np.ndarray
) -> list[tuple[Store, Batch]]:
    """Each job's store, and the runs among `seeds` that need not be made again."""
    labels = [
        (one.seat.states.to_json(), one.seat.actions.to_json()) for one in jobs[0].lineup.players(problem)
    ]
    builder = jobs[0].problem.original if callable(jobs[0].problem.original) else None
    shared = Snapshot({**problem.sources(), "the builder": builder, "the measure": jobs[0].measure})
    fingerprint = digest((shared.parts, shared.releases, hashlib.sha256(repr(labels).encode()).digest()))
    owns = [Snapshot({"the agent": job.lineup}) for job in jobs]
    behaviours = [job.behaviour() for job in jobs]

    doubts = [
        f"{name} holds {what}, which tabrl cannot look into"
        for one in (shared, *owns)
        for name, what in one.doubts.items()
    ]
    if jobs[0].problem.interpreted and jobs[0].behaviour() != behaviours[0]:
        doubts.append(f"no seed makes {problem.name} repeat itself")
    if doubts:
        warnings.warn(f"These runs are stored, but none is reused: {doubts[0]}.", stacklevel=5)

    found = []
    for job, own, behaviour in zip(jobs, owns, behaviours, strict=True):
        player = job.lineup.players(problem)[0]
        plain = _plain_settings(problem, job, player)
        exact = {"version": VERSION, "tabrl": __version__, "stable": _finite(job.budget.stable)}
        exact |= {"fingerprint": fingerprint, "learners": digest((own.parts, own.releases))}
        store = Store(out, plain | exact | {"behaviour": uuid.uuid4().hex if doubts else behaviour})
        store.create()
        runs = joined([store.read(), _in_format_1(out, job, player, plain)])
        usable = np.isin(runs.seeds, seeds) & (np.isin(runs.seeds, list(runs.results)) | (not job.keep))
        found.append((store, runs.only(usable)))
    return found


def _plain_settings(problem: Playable, job: Job, player: Player) -> Settings:
    fixed = player.policy if isinstance(job.lineup, Solo) else None  # in a game it is a part of the lineup
    policy = fixed and (
        "uniform" if fixed.uniform else hashlib.sha256(fixed.policy.to_weights().tobytes()).hexdigest()[:16]
    )
    return {
        "problem": problem.name,
        "agent": job.lineup.text(),
        "gamma": player.gamma,
        "policy": policy,
        "track": None if job.final_only else job.track,
        "steps": _finite(job.budget.steps),
        "episodes": _finite(job.budget.episodes),
        "points": job.budget.points,
    }


def _finite(count: int) -> int | None:
    return None if count == checks.MAX_COUNT else count


def _in_format_1(out: PathLike, job: Job, player: Player, plain: Settings) -> Batch:
    """Its digest can be relied on only for a model. It noted no behaviour, so one run is made again."""
    model = player.seat.model
    if model is None or job.measure or job.keep or _finite(job.budget.stable):
        return Batch()
    agent = plain["agent"].replace("initial=None", "initial=0.0")  # its default then
    old = Store(out, plain | {"version": 1, "fingerprint": model.checksum, "agent": agent}).read()
    again = job.run(old.seeds[:1]) if len(old.seeds) else old
    alike = again.curves.keys() == old.curves.keys() and all(
        np.allclose(again.curves[name], curve[:1], rtol=1e-8, atol=1e-12, equal_nan=True)
        for name, curve in old.curves.items()
    )
    return old if alike else Batch()
