from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from apps.quotas.models import SiteSettings
from apps.siteconfig.admin.base import SiteFile, SiteFileAdmin, SiteFileForm
from fairturn.domain.site.model import GangScheduler, QuotaNode, Site
from fairturn.domain.site.writer import site_data


def _text(help_text: str) -> forms.CharField:
    return forms.CharField(required=False, help_text=help_text, widget=forms.TextInput({"class": "vTextField"}))


class SettingsForm(SiteFileForm):
    min_runtime = _text("A job is not preempted until it has run this long, such as 10m.")
    grace_period = _text("From a victim's notice until it is stopped.")
    reserve_after = _text("A job that still lacks room this long after its submission is owed a reservation.")
    half_life = _text("For fair share, past use counts half as much after this long.")
    oversell = _text("Every max is multiplied by this.")
    start_timeout = _text("A job that is not running this long after its launch is recycled.")
    max_recycles = _text("How often a job is recycled before it fails.")
    stop_timeout = _text("A job that has been stopping for this long is shown as stuck.")
    stop_idle_gpus_after = _text("A job whose GPUs have been idle this long is stopped. With 0, it is only flagged.")
    default_image = _text("For job specs that name no image.")
    gang_scheduler = forms.ChoiceField(choices=[(each.value, each.value) for each in GangScheduler])
    gang_queue = _text("The gang scheduler's own queue for all jobs; by default the one that it comes with.")
    webhook_hosts = _text("The hosts that notifications may be sent to, separated by commas.")
    keep_jobs = _text("How long a job is kept after its end, such as 365d. With 0, for ever.")
    keep_logs = _text("How long its logs are kept. With 0, for ever.")
    keep_uploads = _text("How long uploaded code is kept. With 0, for ever.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial = site_data(Site(QuotaNode("root"), settings=self.instance.values))["settings"]
        self.initial["webhook_hosts"] = ", ".join(self.instance.webhook_hosts)

    def edit(self, site_file: SiteFile) -> None:
        """One that is left empty goes back to its default."""
        site_file["settings"].update({key: self.value(key) or None for key in self.fields})
        site_file["settings"]["webhook_hosts"] = self.value("webhook_hosts").replace(",", " ").split()


@admin.register(SiteSettings)
class SettingsAdmin(SiteFileAdmin):
    form = SettingsForm
    fieldsets = [
        ("Sharing", {"fields": ["min_runtime", "grace_period", "reserve_after", "half_life", "oversell"]}),
        ("Stuck and idle jobs", {"fields": ["start_timeout", "max_recycles", "stop_timeout", "stop_idle_gpus_after"]}),
        ("Running jobs", {"fields": ["default_image", "gang_scheduler", "gang_queue"]}),
        ("Notifications", {"fields": ["webhook_hosts"]}),
        ("What is kept", {"fields": ["keep_jobs", "keep_logs", "keep_uploads"]}),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one row, so its form takes the place of the list."""
        return self.change_view(request, str(SiteSettings.load().pk))

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        return super().change_view(request, object_id, form_url, {"title": "Site settings", "subtitle": None})

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    has_delete_permission = has_add_permission
