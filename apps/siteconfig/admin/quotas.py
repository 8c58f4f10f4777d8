from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.quotas.models import Quota
from apps.siteconfig.admin.base import SiteFile, SiteFileAdmin, SiteFileForm, named
from apps.siteconfig.admin.fields import PairsField, amounts_text
from fairturn.domain.errors import InvalidInput
from fairturn.domain.quantities import as_number
from fairturn.domain.resources import describe
from fairturn.domain.site.budgets import budget_data

_LIVE = Quota.objects.filter(archived=False)


class QuotaForm(SiteFileForm):
    parent = forms.ModelChoiceField(_LIVE, required=False, help_text="Only the root has none.")
    min = PairsField("The guarantee, one resource to a line, such as cpu: 40 or memory: 64Gi. One left out is 0.")
    max = PairsField("The ceiling. A resource left out is unlimited here.")
    namespaces = forms.CharField(required=False, help_text="For a leaf. Separate them with commas.")
    weight = forms.CharField(required=False, help_text="Its fair share beside its siblings'. By default 1.")
    per_user = PairsField("A ceiling for each user under it, such as gpu: 4 or jobs: 2.")
    budget = PairsField("Resource-hours or cost, and the period: gpu: 500, cost: 2000, per: month. Or day, or week.")
    shared_guarantee = forms.BooleanField(
        required=False, help_text="Any leaf below it may claim all of its guarantee from borrowers outside it."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for key in ("min", "max", "per_user"):
            self.initial[key] = amounts_text(getattr(self.instance, key))
        self.initial["namespaces"] = ", ".join(self.instance.namespaces)
        self.initial["weight"] = str(as_number(self.instance.weight_thousandths))
        budget = budget_data(stored) if (stored := self.instance.node().budget) else {}
        self.initial["budget"] = "\n".join(f"{key}: {value}" for key, value in budget.items())

    def edit(self, site_file: SiteFile) -> None:
        name, parent = self.value("name"), self.value("parent")
        node = named(list(_walk(site_file["tree"])), name) if self.instance.pk else {"name": name}
        node |= {key: self.value(key) for key in ("min", "max", "per_user", "budget", "shared_guarantee")}
        node["weight"] = self.value("weight") or None
        node["namespaces"] = self.value("namespaces").replace(",", " ").split()
        if self.instance.pk and parent == self.instance.parent:
            return
        if parent is None:
            if _LIVE.exists():
                raise InvalidInput("is required: the tree has one root", field="parent")
            site_file["tree"] = node
            return
        if parent.name in (below["name"] for below in _walk(node)):
            raise InvalidInput("a quota cannot be placed under itself", field="parent")
        if self.instance.pk:
            _detach(site_file["tree"], name)
        named(list(_walk(site_file["tree"])), parent.name).setdefault("children", []).append(node)
        site_file["queues"].pop(parent.name, None)

    def stored_row(self) -> Quota:
        return Quota.objects.get(name=self.value("name"))


@admin.register(Quota)
class QuotaAdmin(SiteFileAdmin):
    form = QuotaForm
    fields = ["name", "parent", "min", "max", "namespaces", "weight", "per_user", "budget", "shared_guarantee"]
    fixed_fields = ("name",)
    list_display = ["indented_name", "guarantee", "ceiling", "department"]
    list_select_related = ["department"]
    list_per_page = 500
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Quota]:
        return _LIVE.all()

    def remove(self, site_file: SiteFile, obj: Quota) -> None:
        if obj.parent is None:
            raise InvalidInput("the root cannot be removed")
        if children := named(list(_walk(site_file["tree"])), obj.name).get("children"):
            raise InvalidInput(f"its children come first: {', '.join(child['name'] for child in children)}")
        _detach(site_file["tree"], obj.name)
        site_file["queues"].pop(obj.name, None)

    @admin.display(description="quota")
    def indented_name(self, quota: Quota) -> str:
        return "\u2003\u2003" * quota.depth + quota.name

    @admin.display(description="min")
    def guarantee(self, quota: Quota) -> str:
        return describe(quota.min)

    @admin.display(description="max")
    def ceiling(self, quota: Quota) -> str:
        return describe(quota.max)


def _walk(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get("children", []):
        yield from _walk(child)


def _detach(root: dict[str, Any], name: str) -> None:
    for node in _walk(root):
        node["children"] = [child for child in node.get("children", []) if child["name"] != name]
