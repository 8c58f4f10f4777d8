"""Which containers of an attempt ran out of memory, going by what the backends recorded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from apps.jobs import logs
from apps.jobs.models import Attempt
from apps.jobs.selectors import pod_reports
from fairturn.domain.jobspec import HEAD, JobSpec
from fairturn.domain.states import Outcome

_POD = r"(?:the (?P<role>head|submitter) pod|a pod of group (?P<group>\S+))"
_KILLED = re.compile(rf"Out of memory: the container (?P<container>\S+) of {_POD} was killed")
_EVICTED = re.compile(rf"Kubernetes evicted {_POD} from \S+ The node was low on resource: memory")
_SIGKILL = re.compile(r"The entrypoint exited with code (-9|137)\b")
_RAY_KILLED = b"killed due to the node running low on memory"
_LOG_TAIL = 2**16


@dataclass(frozen=True, slots=True)
class Kill:
    group: str
    how: str
    container: str | None = None
    """By default Ray's own."""


def kills_of(attempt: Attempt, spec: JobSpec) -> list[Kill]:
    """Kubernetes knows which pod it was. Failing that, there is the way in which the entrypoint ended."""
    return list(_by_kubernetes(attempt)) or list(_by_its_end(attempt, spec))


def _by_kubernetes(attempt: Attempt) -> Iterator[Kill]:
    text, named = f"{attempt.cause}\n{attempt.trouble}", set()
    for match in _KILLED.finditer(text):
        named.add(group := match["role"] or match["group"])
        yield Kill(group, "was killed for lack of memory", match["container"])
    for group in sorted({each.pod.group for each in pod_reports(attempt) if each.pod.detail == "OOMKilled"} - named):
        yield Kill(group, "was killed for lack of memory")
    for match in _EVICTED.finditer(text):
        yield Kill(match["role"] or match["group"], "was evicted from a node that was low on memory")


def _by_its_end(attempt: Attempt, spec: JobSpec) -> Iterator[Kill]:
    if attempt.outcome != Outcome.FAILED:
        return
    if _SIGKILL.match(attempt.cause):
        yield Kill(HEAD, "had its entrypoint ended by SIGKILL, most likely for lack of memory")
    elif _RAY_KILLED in b"".join(logs.read(attempt, max(0, attempt.log_size - _LOG_TAIL))):
        for group in [each.name for each in spec.groups if each.is_worker and each.replicas] or [HEAD]:
            yield Kill(group, "lost a task, which Ray killed for lack of memory")
