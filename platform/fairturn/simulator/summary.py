"""A simulation's figures for each team, as JSON data. Times are seconds, and amounts are in base units."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fairturn.domain.quantities import UNIT, as_number
from fairturn.domain.states import Outcome
from fairturn.simulator.simulation import Simulation
from fairturn.simulator.usage import Usage, Use
from fairturn.simulator.waits import figures, waits


def summarise(simulation: Simulation, usage: Usage, jobs: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """`jobs` is each job's result."""
    waited = waits(simulation, usage.end)
    members: dict[str, list[str]] = {team: [] for team in usage.teams}
    for script in simulation.scenario.jobs:
        members[script.quota].append(script.name)

    def of(names: Sequence[str], uses: Mapping[str, Use]) -> dict[str, Any]:
        outcomes = Counter(attempt["outcome"] for name in names for attempt in jobs[name]["attempts"])
        return {
            "jobs": len(names),
            "states": dict(Counter(jobs[name]["state"] for name in names)),
            "wait": figures(waited[name] for name in names if name in waited),
            "preemptions": outcomes[Outcome.PREEMPTED],
            "use": {name: _use(uses[name], usage.end) for name in usage.resources if name in uses},
        }

    teams = {team: of(names, usage.teams[team]) for team, names in members.items()}
    return {"duration": usage.end, **of(list(jobs), usage.total), "teams": teams}


def _use(use: Use, end: float) -> dict[str, float]:
    spans, promised = list(use.held.spans(end)), list(use.guarantee.spans(end))
    held = sum((until - since) * amount for since, until, amount in spans)
    return {
        "mean": round(_mean(spans, end) / UNIT, 3),
        "peak": as_number(max((amount for _, _, amount in spans), default=0)),
        "guarantee": round(_mean(promised, end) / UNIT, 3),
        "hours": round(held / UNIT / 3600, 6),
        "lost_hours": round(use.lost / UNIT / 3600, 6),
    }


def _mean(spans: Sequence[tuple[float, float, int]], end: float) -> float:
    if not end:
        return spans[-1][2] if spans else 0
    return sum((until - since) * amount for since, until, amount in spans) / end
