"""Samples on local Ray, where a job has processes and no pods."""

from collections import Counter
from collections.abc import Container

from django.utils import timezone

from apps.sizing.models import Sampling
from fairturn.backends.local.use import find_families
from fairturn.domain.jobspec import HEAD
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import CPU, MEMORY

_SHORTEST_INTERVAL = 1
"""Seconds. CPU time comes in ticks, and rounds that were held up can follow each other at once."""


class LocalSampler:
    """The driver counts as the head. Ray's workers are shared out among the worker groups, by what each asked for."""

    def __init__(self, names: Container[str]) -> None:
        self._families = find_families(names)

    def sample(self, row: Sampling) -> None:
        row.gpu_problem = "GPUs are not measured on local Ray"
        families, now = self._families.get(row.attempt.name, {}), timezone.now().timestamp()
        elapsed = now - row.cursor.get("at", row.attempt.started_at.timestamp())
        row.problem = "" if families else "none of its processes was found on this machine"
        if not families or elapsed < _SHORTEST_INTERVAL:
            return
        workers = {name: group for name, group in row.groups.items() if name != HEAD and group["pods"]}
        of_head, of_workers = Counter[str](), Counter[str]()
        before, seconds = row.cursor.get("seconds", {}), {}
        for pid, family in families.items():
            seconds[str(pid)], memory = family.measure()
            cpus = max(0, seconds[str(pid)] - before.get(str(pid), 0)) / elapsed
            (of_workers if family.is_worker and workers else of_head).update(
                {CPU: round(cpus * UNIT), MEMORY: memory * UNIT}
            )
        row.cursor = {"at": now, "seconds": seconds}
        for resource in (CPU, MEMORY):
            row.add(HEAD, resource, [of_head[resource]])
            weights = {name: group["each"].get(resource, 0) or 1 for name, group in workers.items()}
            whole = sum(weights[name] * group["pods"] for name, group in workers.items())
            for name, weight in weights.items():
                row.add(name, resource, [of_workers[resource] * weight // whole])
