"""Members, whom a department's managers may edit too. Every change goes through that department's own file."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts.models import Member, Role
from apps.accounts.selectors import managed_departments
from apps.siteconfig.admin.base import SiteFile, SiteFileAdmin, SiteFileForm, actor_of, named
from apps.siteconfig.admin.fields import PairsField, amounts_text
from apps.siteconfig.admin_site import is_manager
from fairturn.domain.errors import Conflict
from fairturn.domain.resources import describe


class MemberForm(SiteFileForm):
    # Typed, not picked: a list of accounts would show a manager the people of other departments.
    user = forms.CharField(
        help_text="Their user name. One who has no account is given one, with no password.",
        widget=forms.TextInput({"class": "vTextField", "autocapitalize": "none"}),
    )
    role = forms.ModelChoiceField(Role.objects.none())
    max = PairsField(
        "Across the department, such as gpu: 8, one to a line. "
        "For the resources that it names, it takes the place of the quotas' limits for each user.",
        label="Own limit",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["max"] = amounts_text(self.instance.max)
        departments = [self.instance.department] if self.instance.pk else managed_departments(self.actor)
        if isinstance(role := self.fields.get("role"), forms.ModelChoiceField):
            roles = Role.objects.filter(department__in=departments).select_related("department")
            role.queryset = roles.order_by("department__name", "name")

    def file_department(self) -> str:
        return str(self.value("role").department.name)

    def edit(self, site_file: SiteFile) -> None:
        values = {"role": self.value("role").name, "max": self.value("max")}
        if self.instance.pk:
            named(site_file["members"], self.instance.user.username, "user").update(values)
        elif self.value("role").department.members.filter(user__username=self._username()).exists():
            raise Conflict(f"{self._username()} is already a member", field="user")
        else:
            site_file["members"].append({"user": self._username(), **values})

    def stored_row(self) -> Member:
        return Member.objects.get(user__username=self._username(), role=self.value("role"))

    def _username(self) -> str:
        return self.actor.normalize_username(str(self.value("user")))


@admin.register(Member)
class MemberAdmin(SiteFileAdmin):
    form = MemberForm
    list_display = ["username", "role", "own_limit", "source"]
    search_fields = ["user__username", "department__name"]
    ordering = ["department__name", "user__username"]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return is_manager(request)

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return is_manager(request)

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return is_manager(request) and not (isinstance(obj, Member) and not obj.is_listed)

    has_add_permission = has_delete_permission = has_change_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[Member]:
        members = Member.objects.filter(department__in=managed_departments(actor_of(request)))
        return members.select_related("user", "department", "role__department")

    def get_fields(self, request: HttpRequest, obj: Member | None = None) -> Any:
        if obj is None:
            return ["user", "role", "max"]
        return ["username", "role", "max"] if obj.is_listed else ["username", "role_name", "own_limit", "source"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("username", "role_name", "own_limit", "source", "user") if obj else ()

    def file_department(self, obj: Member) -> str:
        return obj.department.name

    def remove(self, site_file: SiteFile, obj: Member) -> None:
        site_file["members"].remove(named(site_file["members"], obj.user.username, "user"))

    @admin.display(description="user", ordering="user__username")
    def username(self, member: Member) -> str:
        return member.user.username

    @admin.display(description="role")
    def role_name(self, member: Member) -> str:
        return str(member.role)

    @admin.display(description="own limit")
    def own_limit(self, member: Member) -> str:
        return describe(member.max)

    @admin.display(description="comes from", ordering="from_sign_on")
    def source(self, member: Member) -> str:
        if member.is_listed:
            return "The configuration"
        return "A single sign-on group" if member.from_sign_on else "A service account"
