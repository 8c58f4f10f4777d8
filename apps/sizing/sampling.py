"""One round of sampling. It shares a worker with launches, so it asks little, and stops when its time is up."""

import logging
import time
from collections.abc import Sequence
from typing import Protocol

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.jobs import attempts
from apps.jobs.backend import on_kubernetes
from apps.jobs.models import Attempt, Job
from apps.quotas.models import SiteSettings
from apps.scheduler import sync
from apps.sizing import idleness
from apps.sizing.containers import containers_of
from apps.sizing.local_sampler import LocalSampler
from apps.sizing.models import Sampling
from fairturn.domain.jobspec import JobSpec

logger = logging.getLogger(__name__)

SECONDS_PER_ROUND = 3
MOST_PER_ROUND = 2000


class Sampler(Protocol):
    """Made for one round, in which it asks each source once."""

    def sample(self, row: Sampling) -> None:
        """Changes the row, and does not save it."""


def sample_all() -> None:
    """Longest neglected first. While the view of the backend is stale, so are the lists of pods."""
    deadline = time.monotonic() + SECONDS_PER_ROUND
    running = attempts.open_attempts().filter(outcome="").exclude(running_at=None).select_related("sampling")
    due = list(running.order_by(F("sampling__tried_at").asc(nulls_first=True), "id")[:MOST_PER_ROUND])
    if not due or not sync.is_fresh():
        return
    sampler, stop_after = _sampler(due), SiteSettings.load().stop_idle_gpus_after
    for attempt in due:
        try:
            _sample(sampler, attempt, stop_after)
        except Exception:  # One bad row must not stop the others.
            logger.exception("Could not sample job %s", attempt.job_id, extra={"job_id": attempt.job_id})
        if time.monotonic() > deadline:
            return


def _sampler(due: Sequence[Attempt]) -> Sampler:
    if not on_kubernetes():
        return LocalSampler({attempt.name for attempt in due})
    from apps.sizing.cluster_sampler import ClusterSampler  # loads the Kubernetes client

    return ClusterSampler(settings.FAIRTURN_KUBECONFIG, settings.FAIRTURN_PROMETHEUS_URL)


def _sample(sampler: Sampler, attempt: Attempt, stop_after: float) -> None:
    if hasattr(attempt, "sampling"):
        row = attempt.sampling
    else:
        groups = _groups(Job.objects.only("stored_spec").get(pk=attempt.job_id).spec)
        row = Sampling.objects.get_or_create(attempt=attempt, defaults={"groups": groups})[0]
    sampler.sample(row)
    with transaction.atomic():
        # Another worker may have sampled it since the row was read.
        now = timezone.now()
        if Sampling.objects.filter(pk=row.pk, tried_at=row.tried_at).update(tried_at=now):
            row.tried_at = now
            idleness.judge(row, stop_after)
            row.save()


def _groups(spec: JobSpec) -> dict[str, dict[str, object]]:
    """So that no later round need load the spec, which may hold megabytes of ConfigMaps."""
    containers = containers_of(spec)
    return {
        group.name: {"container": containers[group.name][0].name, "pods": group.replicas, "each": group.resources}
        for group in spec.groups
        if group.is_ray_node
    }
