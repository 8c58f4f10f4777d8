from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts.models import Department, Member, Role
from apps.audit.admin import ReadOnly, SiteAdminsOnly
from apps.quotas.models import Quota
from apps.siteconfig.admin.base import SiteFile, SiteFileAdmin, SiteFileForm, named
from apps.siteconfig.admin.fields import NamesField, YamlField, amounts_text, yaml_text
from fairturn.domain.privileges import KINDS
from fairturn.domain.site.pod_defaults import KEYS as POD_DEFAULTS
from fairturn.domain.site.writer import allowances_data

_QUOTAS = Quota.objects.filter(archived=False)
_DEPARTMENTS = Department.objects.filter(archived=False).order_by("name")


def _entry(site_file: SiteFile, department: Department) -> dict[str, Any]:
    return named(site_file["departments"], department.name)


class DepartmentForm(SiteFileForm):
    quota = forms.ModelChoiceField(_QUOTAS, help_text="The department owns this quota and all below it.")
    allow = YamlField(
        "What its pods may have beyond the ordinary, such as service_accounts: [trainer]. "
        f"Each is true or a list: {', '.join(KINDS)}."
    )
    pod_defaults = YamlField(
        "What is added to each of its pods, such as volumes: [{claim: corpus, path: /data}] or env: {HF_HOME: /cache}. "
        f"The keys are {', '.join(POD_DEFAULTS)}."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["pod_defaults"].widget.attrs["rows"] = 12
        if self.instance.pk:
            self.initial["quota"] = self.instance.quota.pk
        self.initial["allow"] = yaml_text(allowances_data(self.instance.allow))
        self.initial["pod_defaults"] = yaml_text(self.instance.pod_defaults)

    def edit(self, site_file: SiteFile) -> None:
        values = {key: self.value(key) for key in ("allow", "checkpoints", "pod_defaults")}
        values["quota"] = self.value("quota").name
        if self.instance.pk:
            _entry(site_file, self.instance).update(values)
        else:
            site_file["departments"].append({"name": self.value("name"), **values})

    def stored_row(self) -> Department:
        return Department.objects.get(name=self.value("name"))


class RoleForm(SiteFileForm):
    quotas = forms.ModelMultipleChoiceField(
        _QUOTAS, required=False, help_text="Its members may submit to the leaves at or below these."
    )
    groups = NamesField(
        "Whoever signs on with one of these groups has the role. One to a line.", label="Sign-on groups"
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["quotas"] = list(self.instance.quotas.all())
        self.initial["groups"] = "\n".join(self.instance.groups)

    def edit(self, site_file: SiteFile) -> None:
        roles = _entry(site_file, self.value("department"))["roles"]
        role = {key: self.value(key) for key in ("name", "default_priority", "max_priority", "manager", "groups")}
        role["quotas"] = [quota.name for quota in self.value("quotas")]
        if self.instance.pk:
            named(roles, self.instance.name).update(role)
        else:
            roles.append(role)

    def stored_row(self) -> Role:
        return Role.objects.get(department=self.value("department"), name=self.value("name"))


class RoleList(ReadOnly, SiteAdminsOnly, admin.TabularInline[Role, Department]):
    model = Role
    fields = ["name", "default_priority", "max_priority", "manager"]
    show_change_link = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Role]:
        return super().get_queryset(request).select_related("department")


class MemberList(ReadOnly, SiteAdminsOnly, admin.TabularInline[Member, Department]):
    model = Member
    fields = ["user", "role", "own_limit", "from_sign_on"]
    readonly_fields = ["own_limit"]
    show_change_link = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Member]:
        return super().get_queryset(request).select_related("user", "department", "role__department")

    def own_limit(self, member: Member) -> str:
        return ", ".join(amounts_text(member.max).splitlines())


@admin.register(Department)
class DepartmentAdmin(SiteFileAdmin):
    form = DepartmentForm
    fields = ["name", "quota", "allow", "checkpoints", "pod_defaults"]
    list_display = ["name", "quota"]
    fixed_fields = ("name",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Department]:
        return _DEPARTMENTS.select_related("quota")

    def get_inlines(self, request: HttpRequest, obj: Department | None) -> list[Any]:
        return [RoleList, MemberList] if obj else []

    def remove(self, site_file: SiteFile, obj: Department) -> None:
        site_file["departments"].remove(_entry(site_file, obj))


@admin.register(Role)
class RoleAdmin(SiteFileAdmin):
    form = RoleForm
    fields = ["department", "name", "quotas", "default_priority", "max_priority", "manager", "groups"]
    fixed_fields = ("department", "name")
    list_display = ["__str__", "default_priority", "max_priority", "manager"]
    list_select_related = ["department"]
    ordering = ["department__name", "name"]

    def get_field_queryset(self, db: str | None, db_field: Any, request: HttpRequest | None) -> QuerySet[Department]:
        return _DEPARTMENTS

    def remove(self, site_file: SiteFile, obj: Role) -> None:
        roles = _entry(site_file, obj.department)["roles"]
        roles.remove(named(roles, obj.name))
