from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from apps.accounts.selectors import roles_of, visible_members
from apps.siteconfig import member_limits
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_data
from fairturn.domain.resources import describe
from fairturn.domain.shorthand import split_pairs
from fairturn_web.views.base import SignedInRequest, page


@page
def members(request: SignedInRequest) -> HttpResponse:
    form, error = read_data(request.POST.dict()), ""
    username, department, typed = (form[name].text() for name in ("user", "department", "max"))
    if request.method == "POST":
        try:
            limit = read_data(split_pairs(typed)).resources()
        except InvalidInput as refusal:
            error = str(refusal)
        else:
            member_limits.set_limit(actor=request.user, username=username, department=department, limit=limit)
            own = f"the limit {describe(limit)}" if limit else "no limit of their own"
            messages.success(request, f"{username} has {own} in {department}.")
            return redirect("members")
    managed = {each for each, role in roles_of(request.user).items() if role.manager}
    rows = []
    for member in visible_members(request.user):
        row = {"member": member, "may_set": request.user.is_superuser or member.department_id in managed}
        was_typed = (member.user.username, member.department.name) == (username, department)
        rows.append(row | ({"limit": typed, "error": error} if was_typed else {"limit": describe(member.max)}))
    return render(request, "fairturn/members.html", {"rows": rows}, status=400 if error else 200)


URLS = [path("members/", members, name="members")]
