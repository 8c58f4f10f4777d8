"""How long simulated jobs waited."""

import math
import statistics
from collections.abc import Iterable

from fairturn.domain.states import WAITING, State
from fairturn.simulator.simulation import SimulatedJob, Simulation


def last_moment(simulation: Simulation) -> float:
    """`until`, or when a job last did something. The clock runs on past that, to timers that no longer matter."""
    scenario = simulation.scenario
    if scenario.until is not None:
        return scenario.until
    moments = [change.at for change in scenario.tree_changes] + [change.at for change in scenario.job_changes]
    for job in simulation.jobs.values():
        moments.append((job.attempts[-1].end or simulation.now) if job.attempts else job.script.at)
    return min(max(moments, default=0), simulation.now)


def waits(simulation: Simulation, end: float) -> dict[str, float]:
    """By job: all its time in the queue, after preemptions too, up to `end`.

    A job that was refused, or whose dependencies did not all succeed, never queued and is left out.
    """
    cancelled_at: dict[str, float] = {}
    for change in sorted(simulation.scenario.job_changes, key=lambda change: change.at):
        if change.cancel:
            cancelled_at.setdefault(change.job, change.at)
    found = {}
    for name, job in simulation.jobs.items():
        since = _ready_at(simulation, job)
        if since is None:
            continue
        waited: float = 0
        for attempt in job.attempts:
            waited += max(0, attempt.start - since)
            since = end if attempt.end is None else attempt.end
        if job.state in WAITING:
            waited += max(0, end - since)
        elif job.state is State.CANCELLED:
            waited += max(0, cancelled_at.get(name, since) - since)
        found[name] = waited
    return found


def figures(seconds: Iterable[float]) -> dict[str, float] | None:
    ordered = sorted(seconds)
    if not ordered:
        return None
    return {
        "mean": round(statistics.fmean(ordered), 3),
        "median": round(statistics.median(ordered), 3),
        "p95": round(ordered[math.ceil(len(ordered) * 95 / 100) - 1], 3),
        "longest": round(ordered[-1], 3),
    }


def _ready_at(simulation: Simulation, job: SimulatedJob) -> float | None:
    if job.state is None:
        return None
    ready = job.script.at
    for name in job.script.spec.after:
        awaited = simulation.jobs.get(name)
        if awaited is None or awaited.state is not State.SUCCEEDED:
            return None
        ready = max(ready, awaited.attempts[-1].end or 0)
    return ready
