"""Writing a checked site to its tables."""

from dataclasses import asdict, replace
from typing import Any, TypeVar

from django.db.models import F, Model

from apps.accounts import memberships
from apps.accounts.models import LISTED, Department, Member, Role
from apps.accounts.services import ensure_user
from apps.pools.models import Listing, Pool, PoolOrder
from apps.queues.models import Queue
from apps.quotas.models import Quota, SiteSettings
from fairturn.domain.quantities import UNIT
from fairturn.domain.site.model import DepartmentRules, PoolRules, Site, queue_name
from fairturn.domain.site.writer import pool_data

Row = TypeVar("Row", bound=Model)


def store(site: Site) -> None:
    """The caller holds the configuration's lock."""
    quotas = _store_tree(site)
    _store_pools(site, quotas)
    names = [department.name for department in site.departments]
    Department.objects.exclude(name__in=names).update(archived=True)
    Quota.objects.exclude(department=None).update(department=None)
    roles = [role for department in site.departments for role in _store_department(department, quotas)]
    # Before the old roles go, so that whoever moves to another keeps their own limit.
    memberships.derive(roles)
    Role.objects.exclude(pk__in=[role.pk for role in roles]).delete()
    SiteSettings.objects.update(
        version=F("version") + 1,
        min_runtime=site.settings.min_runtime,
        start_timeout=site.settings.start_timeout,
        max_recycles=site.settings.max_recycles,
        oversell_thousandths=int(site.settings.oversell * UNIT),
        stop_timeout=site.settings.stop_timeout,
        default_image=site.settings.default_image,
        gang_scheduler=site.settings.gang_scheduler,
        gang_queue=site.settings.gang_queue,
        reserve_after=site.settings.reserve_after,
        half_life=site.settings.half_life,
        grace_period=site.settings.grace_period,
        stop_idle_gpus_after=site.settings.stop_idle_gpus_after,
        webhook_hosts=site.settings.webhook_hosts,
        keep_jobs=site.settings.keep_jobs,
        keep_logs=site.settings.keep_logs,
        keep_uploads=site.settings.keep_uploads,
    )


def store_catalogue(site: Site) -> None:
    """With all that follows from it. The caller holds the configuration's lock."""
    Listing.objects.all().delete()
    Listing.objects.bulk_create(map(Listing.of, site.catalogue), 500)
    for rules in site.pools:
        Pool.objects.filter(name=rules.name).update(**_pool_values(rules))
    SiteSettings.objects.update(version=F("version") + 1)


def _store_tree(site: Site) -> dict[str, Quota]:
    """A quota is known by its name, so one that moves or comes back keeps its queue and history."""
    Quota.objects.filter(archived=False).update(archived=True)
    Queue.objects.filter(archived=False).update(archived=True)
    quotas: dict[str, Quota] = {}
    for position, (path, node) in enumerate(site.tree.walk()):
        values = {
            "parent": quotas[path[-2]] if len(path) > 1 else None,
            "position": position,
            "depth": len(path) - 1,
            "min": node.min,
            "max": node.max,
            "namespaces": list(node.namespaces),
            "weight_thousandths": int(node.weight * UNIT),
            "per_user": node.per_user,
            "budget": node.budget.amounts if node.budget else {},
            "budget_period": node.budget.per if node.budget else "",
            "shared_guarantee": node.shared_guarantee,
            "archived": False,
        }
        quota = quotas[node.name] = _put(Quota, {"name": node.name}, values)
        if not node.children:
            _put(
                Queue, {"quota": quota}, asdict(site.queues[node.name]) | {"name": queue_name(path), "archived": False}
            )
    return quotas


def _store_pools(site: Site, quotas: dict[str, Quota]) -> None:
    Pool.objects.filter(archived=False).update(archived=True)
    for position, rules in enumerate(site.pools):
        pool = _put(Pool, {"name": rules.name}, _pool_values(rules) | {"position": position, "archived": False})
        pool.quotas.set(quotas[name] for name in rules.quotas)
    kept = []
    for position, order in enumerate(site.pool_orders):
        values = {"position": position, "selector": order.selector, "pools": order.pools}
        kept.append(_put(PoolOrder, {"name": order.name, "namespace": order.namespace or ""}, values).pk)
    PoolOrder.objects.exclude(pk__in=kept).delete()


def _pool_values(rules: PoolRules) -> dict[str, Any]:
    values = asdict(replace(rules, template=None, stated=None)) | {"stated": pool_data(rules) if rules.stated else {}}
    return {key: value for key, value in values.items() if key not in ("name", "quotas", "template")}


def _store_department(rules: DepartmentRules, quotas: dict[str, Quota]) -> list[Role]:
    stated = {
        "archived": False,
        "allow": rules.allow,
        "checkpoints": rules.checkpoints,
        "pod_defaults": rules.pod_defaults,
    }
    department = _put(Department, {"name": rules.name}, stated)
    Quota.objects.filter(name=rules.quota).update(department=department)
    roles = {}
    for role in rules.roles:
        values = {key: value for key, value in asdict(role).items() if key not in ("name", "quotas")}
        roles[role.name] = _put(Role, {"department": department, "name": role.name}, values)
        roles[role.name].quotas.set(quotas[name] for name in role.quotas)
    kept, listed = [], {"from_sign_on": False, "of_service_account": False}
    for username, role_name in rules.members.items():
        terms = {"role": roles[role_name], "max": rules.member_limits.get(username, {}), **listed}
        kept.append(_put(Member, {"department": department, "user": ensure_user(username)}, terms).pk)
    department.members.filter(LISTED).exclude(pk__in=kept).delete()
    for username in rules.member_limits.keys() - rules.members.keys():  # no file states these, but a manager may
        department.members.filter(user__username=username).update(max=rules.member_limits[username])
    return list(department.roles.filter(name__in=roles))


def _put(model: type[Row], identity: dict[str, Any], values: dict[str, Any]) -> Row:
    """Like update_or_create, whose FOR UPDATE could deadlock with a submission's foreign keys."""
    row, created = model._default_manager.get_or_create(**identity, defaults=values)
    if not created:
        model._default_manager.filter(pk=row.pk).update(**values)
    return row
