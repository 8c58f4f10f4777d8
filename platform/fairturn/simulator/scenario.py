"""Reading a scenario: a site file, plus jobs and changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairturn.domain.errors import did_you_mean, quoted
from fairturn.domain.fields import Field
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.site.model import QuotaNode, Site
from fairturn.domain.site.reader import read_site
from fairturn.domain.site.tree import read_tree
from fairturn.domain.specfile import read_spec
from fairturn.simulator.trace import read_trace

SCENARIO_KEYS = ("jobs", "trace", "changes", "until", "about", "expect")
MAX_COUNT = 1_000_000
MONDAY_2024 = 1_704_067_200

_BEHAVIOUR_KEYS = ("user", "at", "runs", "count", "stops_in", "stuck", "fails")


@dataclass(frozen=True, slots=True)
class ScriptedJob:
    name: str
    quota: str
    spec: JobSpec
    runs: float
    user: str = ""
    at: float = 0
    stops_in: float = 0
    stuck: int = 0
    fails: int = 0


@dataclass(frozen=True, slots=True)
class TreeChange:
    at: float
    tree: QuotaNode


@dataclass(frozen=True, slots=True)
class JobChange:
    at: float
    job: str
    priority: int | None = None
    cancel: bool = False


@dataclass(frozen=True, slots=True)
class Scenario:
    site: Site
    jobs: Sequence[ScriptedJob]
    tree_changes: Sequence[TreeChange] = ()
    job_changes: Sequence[JobChange] = ()
    until: float | None = None
    origin: float = MONDAY_2024
    """The moment that `at: 0` stands for, in seconds since 1970. Only budgets care."""


def read_scenario(documents: Sequence[Field], folder: Path) -> Scenario:
    site = read_site(documents, extra_keys=SCENARIO_KEYS)

    def section(key: str) -> Field:
        stated = [document[key] for document in documents if not document["kind"] and document[key]]
        if len(stated) > 1:
            stated[1].fail("is given a second time")
        return stated[0] if stated else documents[0][key]

    for pool in site.pools:
        if not pool.node and not pool.serverless:
            section("pools").warn(f"the pool {pool.name} has no `node`, so in a simulation it always has room")
    changes = section("changes").items()
    tree_changes = [_tree_change(change) for change in changes if change["tree"]]
    trees = [site.tree, *(change.tree for change in tree_changes)]
    leaves = {leaf.name for tree in trees for leaf in tree.leaves()}
    jobs: dict[str, ScriptedJob] = {}
    for entry in [*section("jobs").items(), *read_trace(section("trace"), folder)]:
        for job in _jobs(entry, leaves, site):
            if jobs.setdefault(job.name, job) is not job:
                entry["name"].fail(f"the job name {quoted(job.name)} is used twice")
    job_changes = [_job_change(change, jobs) for change in changes if not change["tree"]]
    until = section("until")
    return Scenario(site, list(jobs.values()), tree_changes, job_changes, until.duration() if until else None)


def _jobs(entry: Field, leaves: set[str], site: Site) -> Iterator[ScriptedJob]:
    entry["name"].required()
    spec = read_spec(entry, needs_entrypoint=False, extra_keys=_BEHAVIOUR_KEYS)
    quota = next(iter(leaves)) if len(leaves) == 1 and not spec.quota else entry["quota"].required().text()
    if quota not in leaves:
        entry["quota"].fail(f"there is no leaf quota {quoted(quota)}{did_you_mean(quota, leaves)}")
    user = entry["user"].text()
    job = ScriptedJob(
        name=spec.name,
        quota=quota,
        spec=spec if spec.priority is not None else replace(spec, priority=_default_priority(site, user, quota)),
        runs=entry["runs"].required().duration(),
        user=user,
        at=entry["at"].duration(),
        stops_in=entry["stops_in"].duration(),
        stuck=entry["stuck"].integer(least=0),
        fails=entry["fails"].integer(least=0),
    )
    if not entry["count"]:
        yield job
    for index in range(entry["count"].integer(least=0, most=MAX_COUNT)):
        yield replace(job, name=f"{job.name}-{index}")


def _default_priority(site: Site, user: str, quota: str) -> int:
    for department in site.departments:
        if user in department.members and quota in site.tree.by_name()[department.quota].by_name():
            return next(role.default_priority for role in department.roles if role.name == department.members[user])
    return 0


def _tree_change(change: Field) -> TreeChange:
    change.only(("at", "tree"))
    return TreeChange(change["at"].duration(), read_tree(change["tree"]))


def _job_change(change: Field, jobs: dict[str, ScriptedJob]) -> JobChange:
    change.only(("at", "job", "priority", "cancel", "tree"))
    name, at = change["job"].required().text(), change["at"].duration()
    if name not in jobs:
        change["job"].fail(f"there is no job {quoted(name)}{did_you_mean(name, jobs)}")
    if at < jobs[name].at:
        change["at"].fail(f"is before {name} is submitted, at {jobs[name].at}")
    if not change["priority"] and not change["cancel"]:
        change.fail("needs a priority or cancel: true")
    return JobChange(at, name, change["priority"].integer() if change["priority"] else None, change["cancel"].flag())
