"""Writing a scenario as a file that `read_scenario` reads."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import yaml

from fairturn.domain.jobspec import Group, JobSpec, own_name
from fairturn.domain.resources import amounts_data, times, total
from fairturn.domain.shape import Shape
from fairturn.domain.site.catalogue import listing_data
from fairturn.domain.site.model import Site
from fairturn.domain.site.writer import write_site
from fairturn.engine.cluster import Cluster, Node
from fairturn.simulator.scenario import JobChange, Scenario, ScriptedJob

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def write_scenario(scenario: Scenario, comments: Sequence[str] = ()) -> str:
    """Its site, jobs and changes to jobs."""
    lines = [f"# {comment}\n" for comment in comments]
    lines.append(write_site(scenario.site))
    if any(pool.template for pool in scenario.site.pools):
        lines.append("catalogue:\n")
        lines += [f"- {_one_line(listing_data(each))}" for each in scenario.site.catalogue]
    lines.append(f"origin: {datetime.fromtimestamp(scenario.origin, UTC).isoformat()}\n")
    shapes: dict[object, dict[str, Any]] = {}
    jobs = []
    for job in scenario.jobs:
        key = (id(job.spec.groups), job.quota)  # like jobs share their groups
        if key not in shapes:
            shapes[key] = _groups_data(job.spec, job.quota, scenario.site)
        jobs.append(_job_data(job, shapes[key]))
    for name, entries in (("jobs", jobs), ("changes", list(map(_change_data, scenario.job_changes)))):
        lines += [f"{name}:\n" if entries else f"{name}: []\n", *(f"- {_one_line(entry)}" for entry in entries)]
    return "".join(lines)


def _one_line(data: dict[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30)


def _job_data(job: ScriptedJob, groups: dict[str, Any]) -> dict[str, Any]:
    spec = job.spec
    unless_empty = {
        "user": job.user,
        "time_limit": spec.time_limit,
        "retries": spec.retries,
        "after": list(spec.after),
        "spot": spec.spot,
        "stops_in": job.stops_in,
        "stuck": job.stuck,
        "fails": job.fails,
    }
    return {
        "name": job.name,
        "quota": job.quota,
        "at": job.at,
        "runs": job.runs,
        "priority": spec.priority,
        **groups,
        **({} if spec.preemptible else {"preemptible": False}),
        **({} if spec.gang is None else {"gang": spec.gang}),
        **{key: value for key, value in unless_empty.items() if value},
    }


def _groups_data(spec: JobSpec, leaf: str, site: Site) -> dict[str, Any]:
    """A spec has only a head and workers, so the head also carries a manifest's submitter."""
    namespace = next(iter(site.tree.by_name()[leaf].namespaces), None)
    shape = Shape.of(spec, site.pool_orders, namespace)
    with_pods = {group.name: group for group in (*shape.groups, *shape.dormant)}
    first, *others = spec.groups
    resources = total(times(group.resources, group.replicas) for group in spec.groups if not group.is_worker)
    data = _group_data(replace(first, resources=resources), with_pods.get(first.name, first), site)
    workers = [
        ({"name": group.name} if own_name(group.name) == group.name else {})
        | {**_size_data(group), **_group_data(group, with_pods[group.name], site)}
        for group in others
        if group.is_worker and group.name in with_pods
    ]
    return data | ({"workers": workers} if workers else {})


def _size_data(group: Group) -> dict[str, Any]:
    same = {"same": group.same} if group.same else {}
    if group.is_elastic:
        return {"min_replicas": group.replicas, "max_replicas": group.max_replicas, **same}
    return {"replicas": group.replicas, **same}


def _group_data(group: Group, ordered: Group, site: Site) -> dict[str, Any]:
    """A manifest's labels and node selectors become the pools that they lead to."""
    pools = list(ordered.pools if group.labels else group.pools)
    if group.node_terms:
        cluster = Cluster([replace(pool, nodes=0, max_nodes=0) for pool in site.pools])
        selected = [
            pool.name
            for pool in sorted(site.pools, key=lambda pool: pool.price)
            if cluster.allows(group.node_terms, Node("", {}, pool.selector, knows_labels=False))
        ]
        if len(selected) < len(site.pools):
            pools = [name for name in ordered.pools if name in selected] or selected
    data = {"resources": amounts_data(group.resources), "gpu_models": list(group.gpu_models), "pools": pools}
    return {key: value for key, value in data.items() if value}


def _change_data(change: JobChange) -> dict[str, Any]:
    priority = {} if change.priority is None else {"priority": change.priority}
    return {"at": change.at, "job": change.job, **priority, **({"cancel": True} if change.cancel else {})}
