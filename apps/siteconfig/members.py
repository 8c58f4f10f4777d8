"""Adding, changing and removing one member: changes of configuration that the department's managers may make too."""

from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from apps.accounts.models import Member
from apps.accounts.selectors import managed_departments, manages
from apps.audit import services as audit
from apps.jobs.wake import wake_scheduler
from apps.quotas.models import SiteSettings
from apps.siteconfig import services
from apps.siteconfig.store import store
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, NotFound, quoted
from fairturn.domain.fields import read_data
from fairturn.domain.resources import Resources, amounts_data, describe
from fairturn.domain.site.departments import read_user_name
from fairturn.domain.site.model import Site


@transaction.atomic
def add(*, actor: User, username: str, role: str, department: str = "", limit: Resources | None = None) -> Member:
    """An unknown user is created, so the answer does not tell who has an account.

    The department may be left out by a manager of only one.
    """
    department = department or _only_department(actor)
    listed = services.current_file(actor=actor, department=department)["members"]
    username = read_user_name(read_data({"user": username})["user"])
    if Member.objects.filter(user__username=username, department__name=department).exists():
        raise Conflict(f"{username} is already a member of {department}", field="user")
    _save(actor, department, [*listed, {"user": username, "role": role, "max": amounts_data(limit or {})}])
    return Member.objects.get(user__username=username, department__name=department)


@transaction.atomic
def change(
    *, actor: User, username: str, department: str = "", role: str | None = None, limit: Resources | None = None
) -> Member:
    """What is None stays, and an empty limit clears it. The department is needed if the user is in several."""
    site = services.locked_site()
    member = _find(actor, username, department)
    old, new = member.max, member.max if limit is None else limit
    role = member.role.name if role is None else role
    if member.is_listed or role != member.role.name:
        entry = {"user": username, "role": role, "max": amounts_data(new)}
        _save(actor, member.department.name, [*_others(actor, member), entry])
    elif old != new:
        _limit_unlisted(site, member, new)
    if old != new:
        detail = f"from {describe(old) or 'none'} to {describe(new) or 'none'}"
        audit.record(actor=actor, action="member.limit", subject=str(member), detail=detail)
    return Member.objects.get(pk=member.pk)


@transaction.atomic
def remove(*, actor: User, username: str, department: str = "") -> None:
    """Their jobs stay with the department."""
    SiteSettings.load(lock=True)
    member = _find(actor, username, department)
    _save(actor, member.department.name, _others(actor, member))


def _others(actor: User, member: Member) -> list[dict[str, Any]]:
    """The entries of the department's file, without the member's."""
    if member.from_sign_on:
        raise Conflict(f"{member.user} has their role from a single sign-on group; change that at the provider")
    if member.of_service_account:
        raise Conflict(f"{member.user} is a service account; change or deactivate it under service accounts")
    listed = services.current_file(actor=actor, department=member.department.name)["members"]
    return [each for each in listed if each["user"] != member.user.username]


def _limit_unlisted(site: Site, member: Member, limit: Resources) -> None:
    """No file has this member, so there is no revision."""
    departments = tuple(
        replace(each, member_limits={**each.member_limits, member.user.username: limit})
        if each.name == member.department.name
        else each
        for each in site.departments
    )
    store(replace(site, departments=departments))
    wake_scheduler()


def _save(actor: User, department: str, members: list[dict[str, Any]]) -> None:
    try:
        services.apply(actor=actor, department=department, documents=[read_data({"members": members})])
    except InvalidInput as error:  # the caller gave one member, not a list
        raise InvalidInput(error.problem.message, field=(error.problem.field or "").partition(".")[2] or None) from None


def _only_department(actor: User) -> str:
    names = [department.name for department in managed_departments(actor)]
    if not names and not actor.is_superuser:
        raise Forbidden("only a manager of a department may add a member")
    if len(names) != 1:
        raise InvalidInput(f"is required: you manage {', '.join(names) or 'none yet'}", field="department")
    return names[0]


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
        raise Forbidden("only a manager of the department may change its members")
    if len(managed) > 1:
        names = " and ".join(member.department.name for member in managed)
        raise InvalidInput(f"is required: {username} is a member of {names}", field="department")
    return managed[0]
