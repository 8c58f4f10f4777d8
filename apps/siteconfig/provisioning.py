"""The NodePools of pools with templates: what they are, how each stands, and applying those that ask for it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.contrib.auth.models import User
from django.db import transaction

from apps.audit import services as audit
from apps.jobs.backend import kuberay, on_kubernetes
from apps.jobs.models import Allocation
from apps.pools.models import AppliedNodePool, Pool
from apps.siteconfig.catalogue import require_admin
from apps.siteconfig.services import locked_site
from fairturn.backends.base import BackendUnavailable
from fairturn.domain.site.nodepools import NAME_PREFIX, nodepool

if TYPE_CHECKING:
    from fairturn.backends.kuberay.karpenter import Karpenter


@dataclass(frozen=True, slots=True)
class NodePoolStatus:
    pool: str
    manifest: dict[str, Any] | None
    """None for one that is waiting to be deleted."""
    is_managed: bool
    problem: str


def nodepool_statuses(*, actor: User) -> list[NodePoolStatus]:
    require_admin(actor)
    with transaction.atomic():
        site, problems = locked_site(), nodepool_problems()
    statuses = [
        NodePoolStatus(pool.name, nodepool(pool, site.catalogue), pool.template.apply, problems.pop(pool.name, ""))
        for pool in site.pools
        if pool.template
    ]
    return statuses + [NodePoolStatus(pool, None, True, problem) for pool, problem in problems.items()]


def nodepool_problems() -> dict[str, str]:
    """By pool."""
    if not on_kubernetes():
        return dict.fromkeys(_wanted(), "its NodePool is not applied, because this site does not run on Kubernetes")
    return dict(AppliedNodePool.objects.exclude(problem="").order_by("pool").values_list("pool", "problem"))


def provision() -> None:
    """A row is written before its NodePool is made and deleted after it is gone, so with no rows nothing is left."""
    if not on_kubernetes():
        return
    AppliedNodePool.objects.bulk_create([AppliedNodePool(pool=name) for name in _wanted()], ignore_conflicts=True)
    if AppliedNodePool.objects.exists():
        _reconcile()


def _wanted() -> list[str]:
    return list(Pool.objects.filter(archived=False, stated__template__apply=True).values_list("name", flat=True))


def _reconcile() -> None:
    from fairturn.backends.kuberay.karpenter import Karpenter, explain  # local Ray does without the client

    backend = kuberay()
    try:
        karpenter = Karpenter(backend.api, backend.installation)
    except BackendUnavailable as error:
        AppliedNodePool.objects.update(problem=explain(error))
        AppliedNodePool.objects.filter(may_exist=False).exclude(pool__in=_wanted()).delete()
        return
    # The database is read after the cluster, so that a NodePool made meanwhile is not taken for a leftover.
    with transaction.atomic():
        site = locked_site()
    pools = {pool.name: pool for pool in site.pools}
    ours = {name.removeprefix(NAME_PREFIX) for name in karpenter.ours()}
    for name in sorted(ours.union(AppliedNodePool.objects.values_list("pool", flat=True))):
        template = pools[name].template if name in pools else None
        try:
            if template and template.apply:
                AppliedNodePool.objects.filter(pool=name, may_exist=False).update(may_exist=True)
                problem: str | None = karpenter.apply(nodepool(pools[name], site.catalogue))
            else:
                problem = _retire(karpenter, name, is_kept=template is not None) if name in ours else None
        except BackendUnavailable as error:
            problem = explain(error)
        if problem is None:
            AppliedNodePool.objects.filter(pool=name).delete()
        else:
            AppliedNodePool.objects.update_or_create(pool=name, defaults={"problem": problem, "may_exist": True})


def _retire(karpenter: "Karpenter", pool: str, *, is_kept: bool) -> str | None:
    """Gives why it must wait, if it must."""
    if is_kept:
        karpenter.release(NAME_PREFIX + pool)
    elif Allocation.objects.filter(pool=pool, until=None).exists():
        return "its NodePool is no longer wanted, and will be deleted when no job runs on the pool"
    else:
        karpenter.delete(NAME_PREFIX + pool)
        audit.record(actor=None, action="nodepool.delete", subject=NAME_PREFIX + pool)
    return None
