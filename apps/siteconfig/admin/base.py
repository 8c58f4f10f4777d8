import re
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest

from apps.audit.admin import SiteAdminsOnly
from apps.siteconfig import services
from fairturn.domain.errors import Problem, Refusal
from fairturn.domain.fields import read_data
from fairturn.domain.site.writer import site_data

SiteFile = dict[str, Any]


def named(entries: list[dict[str, Any]], name: str, key: str = "name") -> dict[str, Any]:
    for entry in entries:
        if entry[key] == name:
            return entry
    raise Refusal(f"{name} has just been removed by someone else")


class SiteFileForm(forms.ModelForm[Any]):
    """The admin runs a form in one transaction, so the lock that `clean` takes lasts until the save."""

    site_file: SiteFile

    def edit(self, site_file: SiteFile) -> None:
        """Put the cleaned data into the site file."""
        raise NotImplementedError

    def stored_row(self) -> Model:
        """The row that applying the site file made or changed."""
        raise NotImplementedError

    def value(self, name: str) -> Any:
        """What was entered; for a field that is fixed once the row exists, what is stored."""
        return self.cleaned_data[name] if name in self.fields else getattr(self.instance, name)

    def clean(self) -> None:
        if self.errors:
            return
        self.site_file = site_data(services.locked_site())
        try:
            self.edit(self.site_file)
            services.apply(actor=None, documents=[read_data(self.site_file)], dry_run=True)
        except Refusal as refusal:
            self.show(refusal.problem)

    def show(self, problem: Problem) -> None:
        """Beside the field that it is about."""
        steps = reversed(re.findall(r"\w+", problem.field or ""))
        self.add_error(next((step for step in steps if step in self.fields), None), problem.message)

    def _post_clean(self) -> None:
        """The site file's reader has checked every value, and an archived row's name may be taken again."""
        for name in self.cleaned_data.keys() & {"name", "department", "user", "role"}:  # what the admin's log shows
            setattr(self.instance, name, self.cleaned_data[name])


class SiteFileAdmin(SiteAdminsOnly, admin.ModelAdmin[Any]):
    actions: Any = None
    fixed_fields: ClassVar[tuple[str, ...]] = ()
    """What identifies the row in the site file, and so cannot change."""

    def remove(self, site_file: SiteFile, obj: Any) -> None:
        """Take the row out of the site file."""
        raise NotImplementedError

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return self.fixed_fields if obj else ()

    def save_model(self, request: HttpRequest, obj: Any, form: SiteFileForm, change: bool) -> None:
        self._apply(request, form.site_file)
        if not change:
            obj.pk = form.stored_row().pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """Applying the site file has saved them."""

    def construct_change_message(self, request: HttpRequest, form: Any, formsets: Any, add: bool = False) -> Any:
        return super().construct_change_message(request, form, [], add)  # inlines here only list rows

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """What Django lists as protected objects is here the reason why `apply` would refuse."""
        try:
            services.apply(actor=None, documents=[read_data(self._without(objs[0]))], dry_run=True)
        except Refusal as refusal:
            return [], {}, set(), [refusal.problem.message]
        return [str(objs[0])], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self._apply(request, self._without(obj))

    @transaction.atomic
    def _without(self, obj: Any) -> SiteFile:
        site_file = site_data(services.locked_site())
        self.remove(site_file, obj)
        return site_file

    def _apply(self, request: HttpRequest, site_file: SiteFile) -> None:
        assert isinstance(request.user, User)
        warnings: list[Problem] = []
        services.apply(actor=request.user, documents=[read_data(site_file, warnings)])
        for warning in warnings:
            messages.warning(request, warning.message)
