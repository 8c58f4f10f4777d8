"""The site's state as Prometheus metrics. All come from the database, so any web process gives the same."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Count
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from apps.jobs.attempts import open_attempts
from apps.jobs.models import Job
from apps.operations import tallies, waiting
from apps.queues.selectors import queues_by_leaf
from apps.quotas.selectors import StoredTree
from apps.scheduler import lease, sync
from apps.scheduler.models import Lease
from apps.scheduler.pool_status import pool_statuses
from apps.scheduler.quota_status import statuses_of
from apps.scheduler.snapshots import load_view
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import Resources
from fairturn.domain.states import ADMITTED, FINISHED, WAITING
from fairturn.engine.ledger import Ledger
from fairturn.engine.snapshot import Snapshot

Samples = Iterable[tuple[Iterable[str], float]]

_SEES_ALL = User(pk=0, is_superuser=True)


class SiteCollector:
    def collect(self) -> Iterator[Metric]:
        stored = StoredTree()
        snapshot = load_view(stored)
        yield from _quotas(stored, snapshot)
        yield from _unfinished(stored)
        yield from _waiting(stored, snapshot)
        yield from _history(stored.leaves())
        yield from _processes()


def _quotas(stored: StoredTree, snapshot: Snapshot) -> Iterator[Metric]:
    assert snapshot.meter is not None
    statuses = statuses_of(stored.rows, stored.tree, snapshot.active, snapshot.meter, snapshot.now)

    def amounts(name: str, meaning: str, by_quota: Iterable[Resources]) -> Metric:
        samples = (
            ((status.node.name, status.path, resource), amount / UNIT)
            for status, resources in zip(statuses, by_quota, strict=True)
            for resource, amount in resources.items()
        )
        return _gauge(f"quota_{name}", meaning, "quota path resource", samples)

    yield amounts("used", "Held by admitted jobs at or below the quota.", (each.used for each in statuses))
    yield amounts("guarantee", "What the quota is guaranteed.", (each.guarantee for each in statuses))
    yield amounts("max", "The quota's ceiling, where it has one.", (each.node.max for each in statuses))
    borrowed = ({**dict.fromkeys(each.used, 0), **each.borrowed} for each in statuses)
    yield amounts("borrowed", "Use beyond the guarantee.", borrowed)
    spent = (
        ((each.node.name, resource), each.budget.spent[resource] / limit if limit else 1)
        for each in statuses
        if each.budget
        for resource, limit in each.budget.limits.items()
    )
    yield _gauge("quota_budget_spent_ratio", "Of this period's budget.", "quota resource", spent)


def _unfinished(stored: StoredTree) -> Iterator[Metric]:
    queues = queues_by_leaf()
    # A query for each state, so that each can use the index that covers it alone.
    counts = Counter[tuple[int, str]]()
    for jobs in (
        *(Job.objects.filter(state=state) for state in WAITING),
        Job.objects.filter(pk__in=open_attempts().values("job")),
    ):
        counts.update(
            {
                (queue, state): count
                for queue, state, count in jobs.values_list("queue", "state").annotate(count=Count("*"))
            }
        )
    states = sorted(WAITING | ADMITTED)
    samples = (((leaf, state), counts[queue.pk, state]) for leaf, queue in queues.items() for state in states)
    yield _gauge("jobs", "Unfinished jobs. Those that are queued are the queue's depth.", "quota state", samples)
    yield _gauge("queue_paused", "1 while it is.", "quota", (([leaf], queue.paused) for leaf, queue in queues.items()))
    long_ago = timezone.now() - timedelta(seconds=stored.settings.stop_timeout)
    stuck = open_attempts().filter(stopping_at__lte=long_ago).count()
    yield _gauge("jobs_stuck", "Stopping for longer than the site's stop_timeout.", "", [((), stuck)])


def _waiting(stored: StoredTree, snapshot: Snapshot) -> Iterator[Metric]:
    ready, chooser, now = waiting.ready_lanes(), snapshot.chooser, timezone.now()
    ages = dict.fromkeys(stored.leaves(), 0.0)
    ages |= {each.lane.quota: (now - each.oldest).total_seconds() for each in reversed(ready)}
    meaning = "Since the submission of the oldest queued job that waits for no other job."
    yield _gauge("queue_oldest_wait_seconds", meaning, "quota", (([leaf], age) for leaf, age in ages.items()))

    pools = pool_statuses(_SEES_ALL, snapshot.active)
    size = {(each.rules.name, resource): amount for each in pools for resource, amount in each.size.items()}
    free = {(each.rules.name, resource): amount for each in pools for resource, amount in each.free.items()}
    wanted, within_quota = waiting.pool_demand(ready, chooser, Ledger(chooser, snapshot.active))
    # An autoscaler must read 0, not a missing series, from a pool that has no node and no demand.
    none = {
        (each.rules.name, resource): 0 for each in pools for resource in ("cpu", "pods", *each.rules.node, *each.size)
    }

    def amounts(name: str, meaning: str, by_pool: Mapping[tuple[str, str], int]) -> Metric:
        samples = ((key, amount / UNIT) for key, amount in {**none, **by_pool}.items())
        return _gauge(f"pool_{name}", meaning, "pool resource", samples)

    yield _gauge("pool_nodes", "Usable nodes.", "pool", (([each.rules.name], each.usable_nodes) for each in pools))
    yield amounts("size", "Of the usable nodes.", size)
    yield amounts("free", "Of the usable nodes.", free)
    yield amounts("waiting_demand", "Of queued jobs' pods, each on the pool that it would try first.", wanted)
    yield amounts(
        "waiting_demand_within_quota",
        "The part that no quota's max, sweep's cap or paused queue holds back.",
        within_quota,
    )


def _history(leaves: list[str]) -> Iterator[Metric]:
    tally = tallies.current()
    for name, kind, meaning in (
        ("submissions", tallies.SUBMITTED, "Jobs submitted."),
        ("admissions", tallies.ADMITTED, "Attempts admitted."),
        ("preemptions", tallies.PREEMPTED, "Attempts preempted."),
        ("recycles", tallies.RECYCLED, "Attempts that were stuck or lost."),
    ):
        counter = CounterMetricFamily(f"fairturn_{name}", meaning, labels=["quota"])
        for leaf in leaves:
            counter.add_metric([leaf], tally.counts.get(leaf, {}).get(kind, 0))
        yield counter
    endings = CounterMetricFamily("fairturn_endings", "Jobs finished.", labels=["quota", "state"])
    waits = HistogramMetricFamily("fairturn_wait_seconds", "From submission to first admission.", labels=["quota"])
    for leaf in leaves:
        for state in sorted(FINISHED):
            endings.add_metric([leaf, state], tally.counts.get(leaf, {}).get(state, 0))
        waits.add_metric([leaf], *tallies.WAIT_SECONDS.cumulative(tally.waits.get(leaf, {})))
    yield from (endings, waits)


def _processes() -> Iterator[Metric]:
    durations = Lease.objects.filter(pk=lease.PASS).values_list("durations", flat=True).first() or {}
    passes = HistogramMetricFamily("fairturn_pass_duration_seconds", "Of scheduler passes, with their queries.")
    passes.add_metric([], *lease.PASS_SECONDS.cumulative(durations))
    yield passes
    yield _gauge("pass_age_seconds", "Since a pass last finished.", "", [((), lease.since_last_pass())])
    yield _gauge("watcher_lag_seconds", "Since the view of the backend was last fresh.", "", [((), sync.lag())])


def _gauge(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    gauge = GaugeMetricFamily(f"fairturn_{name}", meaning, labels=labels.split())
    for values, value in samples:
        gauge.add_metric(list(values), value)
    return gauge
