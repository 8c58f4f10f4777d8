"""Recording what the watcher sees of open attempts, and of the nodes that they run on."""

import logging
import time
from collections.abc import Iterable
from dataclasses import replace

from django.db.models import Prefetch

from apps.jobs import adoption, attempts
from apps.jobs.models import Allocation, Attempt
from apps.jobs.wake import wake_scheduler
from apps.pools import services as pools
from apps.pools.models import Node
from apps.pools.selectors import current_pools
from apps.scheduler import binding, observations
from fairturn import wakeup
from fairturn.backends.base import BackendUnavailable, Phase, Target
from fairturn.backends.kuberay.api import Api
from fairturn.backends.kuberay.diagnosis import diagnose
from fairturn.backends.kuberay.objects import Pod
from fairturn.backends.kuberay.sight import look
from fairturn.backends.kuberay.view import ClusterView
from fairturn.domain.resources import total
from fairturn.engine import cluster

logger = logging.getLogger(__name__)


class Tracker:
    """Made anew whenever a watcher becomes the active one."""

    def __init__(self, view: ClusterView, api: Api) -> None:
        self._view, self._api = view, api
        self._nodes = {row.name: row.value for row in Node.objects.all()}
        self._counted: dict[str, dict[str, str]] = {}
        """By attempt: the node of each pod, by UID, that its allocations stand for."""
        self._needs_worker = self._room_moved = False

    def update(self, *, everything: bool) -> None:
        before, self._counted = self._counted, {}
        rows = Prefetch("allocations", Allocation.objects.filter(until=None))
        for attempt in attempts.with_targets(attempts.open_attempts().exclude(claimed_until=None)).prefetch_related(
            rows
        ):
            target = attempts.target(attempt)
            self._counted[attempt.name] = before.get(attempt.name, {})
            try:
                if everything or attempt.name not in before or self._view.is_touched(target):
                    self._follow(attempt, target)
            except (BackendUnavailable, KeyError, TypeError, ValueError):  # One bad row must not stop the others.
                logger.exception("Could not follow job %s", attempt.job_id, extra={"job_id": attempt.job_id})
        moved = (
            node
            for name in before.keys() | self._counted.keys()
            for _, node in before.get(name, {}).items() ^ self._counted.get(name, {}).items()
        )
        touched = (key[1] for key in self._view.touched if key[0] in ("node", "on"))
        every = (
            (*self._nodes, *(machine.meta.name for machine in self._view.nodes.items.values())) if everything else ()
        )
        self._update_nodes({*moved, *touched, *every})
        if self._needs_worker:
            wakeup.enqueue_reconcile()
        if self._room_moved:
            wake_scheduler()
        self._needs_worker = self._room_moved = False

    def _follow(self, attempt: Attempt, target: Target) -> None:
        sight = self._view.sight(target)
        seen = diagnose(sight, time.time())
        if seen.phase is Phase.ABSENT and not attempt.created:
            return
        if attempt.may_run and seen.phase in (Phase.ABSENT, Phase.LOST, Phase.WITHDRAWN):
            # Each kind has its own watch, and one that lags makes things look lost. Ask before saying so.
            sight = self._view.with_context(look(self._api, target))
            seen = diagnose(sight, time.time())
        rows = {row.group: row for row in attempt.allocations.all() if not row.extra}
        extras = [row for row in attempt.allocations.all() if row.extra]
        if target.never_queued and not attempt.outcome:
            self._room_moved |= adoption.charge_what_runs(attempt, rows, seen.bound)
        groups = {*rows, *(row.group for row in extras)}
        self._counted[attempt.name] = {
            pod.meta.uid: pod.node for pod in sight.live_pods if pod.node and pod.group in groups
        }
        for group in groups & seen.bound.keys():
            own = [row for row in (*rows.values(), *extras) if row.group == group]
            self._room_moved |= binding.record_binding(own, seen.bound[group], self._pool_of)
        if not attempt.may_run:
            self._needs_worker |= seen.is_over or seen.phase is Phase.SUCCEEDED
        else:
            observations.record(attempt, target, seen)
            self._needs_worker |= seen.has_ended

    def _pool_of(self, node: str) -> str:
        machines = self._view.nodes.find(("node", node))
        pool = cluster.pool_of(machines[0].node.labels, current_pools()) if machines else None
        return pool.name if pool else ""

    def _update_nodes(self, names: Iterable[str]) -> None:
        counted = {uid for pods in self._counted.values() for uid in pods}
        changed: dict[str, cluster.Node] = {}
        gone = set()
        for name in names:
            if machines := self._view.nodes.find(("node", name)):
                others = (
                    pod for pod in self._view.pods.find(("on", name)) if pod.is_live and pod.meta.uid not in counted
                )
                node = _with_pods(machines[0].node, list(others))
                changed |= {name: node} if node != self._nodes.get(name) else {}
            elif name in self._nodes:
                gone.add(name)
        if changed or gone:
            pools.record_nodes(changed.values(), gone)
            self._nodes = {name: node for name, node in (self._nodes | changed).items() if name not in gone}
            self._room_moved = True


def _with_pods(node: cluster.Node, others: list[Pod]) -> cluster.Node:
    """DaemonSets never leave, and will be on each new node too, so what they take is not part of its size."""
    daemons = total(pod.needs for pod in others if pod.is_daemon)
    size = {name: max(0, amount - daemons.get(name, 0)) for name, amount in node.size.items()}
    return replace(node, size=size, taken=total(pod.needs for pod in others if not pod.is_daemon))
