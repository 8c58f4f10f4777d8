"""One member's own limit: a change of configuration that the department's managers may make too."""

from dataclasses import replace

from django.contrib.auth.models import User
from django.db import transaction

from apps.accounts.models import Member
from apps.accounts.selectors import manages
from apps.audit import services as audit
from apps.jobs.wake import wake_scheduler
from apps.siteconfig.services import locked_site
from apps.siteconfig.store import store
from fairturn.domain.errors import Forbidden, InvalidInput, NotFound, quoted
from fairturn.domain.resources import Resources, describe


@transaction.atomic
def set_limit(*, actor: User, username: str, department: str = "", limit: Resources) -> Member:
    """An empty limit clears it. The department may be left out if the actor manages the user in only one."""
    site = locked_site()
    member = _find(actor, username, department)
    if member.max == limit:
        return member
    departments = tuple(
        replace(each, member_limits={**each.member_limits, username: limit})
        if each.name == member.department.name
        else each
        for each in site.departments
    )
    store(replace(site, departments=departments))
    detail = f"from {describe(member.max) or 'none'} to {describe(limit) or 'none'}"
    audit.record(actor=actor, action="member.limit", subject=str(member), detail=detail)
    wake_scheduler()
    member.max = limit
    return member


def _find(actor: User, username: str, department: str) -> Member:
    """Colleagues know each other from their jobs, but another department's user is like one who does not exist."""
    members = Member.objects.filter(user__username=username) if username.isprintable() else Member.objects.none()
    if department:
        members = members.filter(department__name=department)
    if not actor.is_superuser:
        members = members.filter(department__members__user=actor)
    known = list(members.select_related("user", "role", "department").order_by("department__name"))
    if not known:
        raise NotFound(f"there is no member {quoted(username)}" + f" in {quoted(department)}" * bool(department))
    managed = [member for member in known if manages(actor, member.department_id)]
    if not managed:
        raise Forbidden("only a manager of the department may set a member's limit")
    if len(managed) > 1:
        names = " and ".join(member.department.name for member in managed)
        raise InvalidInput(f"is required: {username} is a member of {names}", field="department")
    return managed[0]
