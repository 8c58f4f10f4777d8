"""The one way in which configuration changes. Files and admin forms both become documents, and pass here."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from apps.audit import services as audit
from apps.billing import books
from apps.jobs.backend import on_kubernetes
from apps.jobs.models import Job
from apps.jobs.wake import wake_scheduler
from apps.quotas.models import Quota, SiteSettings
from apps.siteconfig.history import load_history, note_on_pauses
from apps.siteconfig.selectors import current_site
from apps.siteconfig.store import store
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, Problem
from fairturn.domain.fields import Field
from fairturn.domain.site.model import Site
from fairturn.domain.site.reader import read_site
from fairturn.domain.site.writer import write_site
from fairturn.domain.states import ADMITTED, WAITING
from fairturn.simulator.writer import write_scenario

APPLIED = "config.apply"
MAX_EXPORTED_JOBS = 50_000


@dataclass(frozen=True, slots=True)
class Change:
    site: Site
    diff: str
    """Of the exported site file; empty if nothing changes."""


@transaction.atomic
def apply(*, actor: User | None, documents: Sequence[Field], dry_run: bool = False) -> Change:
    """With no actor, it is Fairturn itself setting up a home."""
    if actor is not None:
        _require_admin(actor)
    before = locked_site()
    after = read_site(documents, before)
    _refuse_stranding_jobs(before, after)
    _refuse_moving_namespaces(after)
    _refuse_pools_that_cannot_be_told_apart(after)
    _check_lost_departments(before, after, documents[0].warnings)
    change = Change(after, _diff(before, after))
    if not dry_run and (change.diff or not Quota.objects.exists()):
        store(after)
        books.bring_up_to_date()
        audit.record(actor=actor, action=APPLIED, subject="site", detail=change.diff)
        wake_scheduler()
    return change


@transaction.atomic
def export(*, actor: User) -> str:
    _require_admin(actor)
    return write_site(locked_site())


def export_history(*, actor: User, window: float) -> str:
    """A scenario of the site and the jobs of the last `window` seconds. Only the site is read under the lock."""
    _require_admin(actor)
    with transaction.atomic():
        site = locked_site()
    history = load_history(site, window, most=MAX_EXPORTED_JOBS)
    title = f"The site and its real jobs since {history.since:%F %T} UTC, for `fairturn simulate`."
    return write_scenario(history.under(site), [title, *history.notes, *note_on_pauses(site)])


def locked_site() -> Site:
    """The site, which nobody else can change until the current transaction ends."""
    SiteSettings.load(lock=True)
    return current_site()


def _require_admin(actor: User) -> None:
    if not actor.is_superuser:
        raise Forbidden("only site admins may read or change the configuration")


def _refuse_stranding_jobs(before: Site, after: Site) -> None:
    lost = before.queues.keys() - after.queues.keys()
    # Waits for submissions to these leaves that are under way, and keeps new ones out.
    for quota in Quota.objects.select_for_update(no_key=True).filter(name__in=lost):
        fate = "given children" if quota.name in after.tree.by_name() else "removed"
        _refuse_if_unfinished(Job.objects.filter(queue__quota=quota), f"the leaf {quota.name} cannot be {fate}", "tree")


def _refuse_pools_that_cannot_be_told_apart(after: Site) -> None:
    unselective = [pool.name for pool in after.pools if not pool.selector]
    if on_kubernetes() and len(unselective) > 1:
        raise InvalidInput(
            f"{' and '.join(unselective)} have no selector; only one pool can take all other nodes", field="pools"
        )


def _refuse_moving_namespaces(after: Site) -> None:
    """A RayJob that came by kubectl cannot follow its quota to another namespace."""
    owners = {namespace: leaf.name for leaf in after.tree.leaves() for namespace in leaf.namespaces}
    adopted = Job.objects.filter(adoption__isnull=False, state__in=WAITING | ADMITTED)
    for namespace, leaf in adopted.values_list("namespace", "queue__quota__name").distinct():
        if owners.get(namespace) != leaf:
            what = f"the namespace {namespace} cannot be taken from {leaf}"
            _refuse_if_unfinished(adopted.filter(namespace=namespace), what, "tree")


def _check_lost_departments(before: Site, after: Site, warnings: list[Problem]) -> None:
    """Members see a job through its department, so without it they could not even cancel their own."""
    for name in sorted({each.name for each in before.departments} - {each.name for each in after.departments}):
        jobs = Job.objects.filter(department__name=name)
        _refuse_if_unfinished(jobs, f"the department {name} cannot be removed or renamed", "departments")
        if jobs.exists():
            warnings.append(
                Problem(f"only site admins will see the jobs of {name}, until a department has that name again")
            )


def _refuse_if_unfinished(jobs: QuerySet[Job], what: str, field: str) -> None:
    unfinished = jobs.filter(state__in=WAITING | ADMITTED).order_by("id")
    if examples := ", ".join(map(str, unfinished.values_list("id", flat=True)[:5])):
        raise Conflict(
            f"{what} while it has unfinished jobs ({unfinished.count()}, such as {examples}); "
            "cancel them or let them finish",
            field=field,
        )


def _diff(before: Site, after: Site) -> str:
    old, new = (write_site(site).splitlines(keepends=True) for site in (before, after))
    return "".join(difflib.unified_diff(old, new, "current", "new"))
