from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from apps.accounts.models import Role
from apps.accounts.selectors import managed_departments, visible_members
from apps.siteconfig import members as memberships
from fairturn.domain.errors import Conflict, InvalidInput
from fairturn.domain.fields import Field, read_data
from fairturn.domain.resources import Resources, describe
from fairturn.domain.shorthand import split_pairs
from fairturn_web.views.base import SignedInRequest, page


@page
def members(request: SignedInRequest) -> HttpResponse:
    form, error = read_data(request.POST.dict()), ""
    if request.method == "POST":
        try:
            messages.success(request, _add(request, form) if form["add"] else _change(request, form))
        except (InvalidInput, Conflict) as refusal:
            error = str(refusal)
        else:
            return redirect("members")
    roles = defaultdict(list)
    managed = Role.objects.filter(department__in=managed_departments(request.user))
    for department, role in managed.order_by("department__name", "name").values_list("department__name", "name"):
        roles[department].append(role)
    typed = {key: form[key].text() for key in ("role", "max", "user", "department")} | {"error": error}
    edited = None if form["add"] else (typed["user"], typed["department"])
    rows = []
    for member in visible_members(request.user):
        stored = {"role": member.role.name, "max": describe(member.max)}
        row: dict[str, Any] = {"member": member, "stored": stored}
        row["roles"] = roles.get(member.department.name)
        rows.append(row | (typed if (member.user.username, member.department.name) == edited else stored))
    context = {"rows": rows, "roles": dict(roles), "new": typed if form["add"] else {}}
    if error and edited and not any(row.get("error") and row["roles"] for row in rows):
        messages.error(request, error)
    return render(request, "fairturn/members.html", context, status=400 if error else 200)


def _add(request: SignedInRequest, form: Field) -> str:
    department, _, role = form["role"].text().partition("/")
    username = form["user"].text().strip()
    memberships.add(actor=request.user, username=username, department=department, role=role, limit=_limit(form))
    return f"{username} is now a member of {department}."


def _change(request: SignedInRequest, form: Field) -> str:
    """Only what was edited is sent on, so that a page that was left open undoes nobody's change."""
    username, department = form["user"].text(), form["department"].text()
    if form["remove"]:
        memberships.remove(actor=request.user, username=username, department=department)
        return f"{username} is no longer a member of {department}. Their jobs stay."
    is_edited = {key: form[key] and form[key].text() != form[f"seen_{key}"].text() for key in ("role", "max")}
    member = memberships.change(
        actor=request.user,
        username=username,
        department=department,
        role=form["role"].text() if is_edited["role"] else None,
        limit=_limit(form) if is_edited["max"] else None,
    )
    own = f"the limit {describe(member.max)}" if member.max else "no limit of their own"
    return f"{username} has {own} in {department}, and the role {member.role.name}."


def _limit(form: Field) -> Resources:
    return read_data(split_pairs(form["max"].text())).resources()


URLS = [path("members/", members, name="members")]
