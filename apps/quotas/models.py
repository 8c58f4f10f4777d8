import secrets
from fractions import Fraction
from typing import Self

from django.db import models

from apps.accounts.models import Department, Role
from fairturn.domain.periods import Period
from fairturn.domain.quantities import UNIT
from fairturn.domain.site.model import Budget, GangScheduler, QuotaNode, Settings

_DEFAULTS = Settings()


class Quota(models.Model):
    name = models.CharField(max_length=100, unique=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="children")
    position = models.PositiveIntegerField(default=0, help_text="Its place in a walk of the tree, parents first.")
    depth = models.PositiveSmallIntegerField(default=0)
    # Amounts outgrow 64 bits, so they are JSON, and SQL never adds or compares them.
    min = models.JSONField(default=dict, blank=True)
    max = models.JSONField(default=dict, blank=True)
    namespaces = models.JSONField(default=list, blank=True)
    weight_thousandths = models.PositiveIntegerField(default=UNIT)
    per_user = models.JSONField(default=dict, blank=True)
    budget = models.JSONField(default=dict, blank=True)
    budget_period = models.CharField(max_length=10, blank=True)
    shared_guarantee = models.BooleanField(default=False)
    # Set on the top of a department's subtree only.
    department = models.OneToOneField(Department, models.PROTECT, null=True, blank=True, related_name="quota")
    roles = models.ManyToManyField(Role, related_name="quotas", blank=True)
    archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name

    def node(self, children: tuple[QuotaNode, ...] = ()) -> QuotaNode:
        return QuotaNode(
            self.name,
            self.min,
            self.max,
            tuple(self.namespaces),
            children,
            Fraction(self.weight_thousandths, UNIT),
            self.per_user,
            Budget(self.budget, Period(self.budget_period)) if self.budget else None,
            self.shared_guarantee,
        )


def _new_installation() -> str:
    return secrets.token_hex(8)


class SiteSettings(models.Model):
    """One row. Every save of configuration locks it and raises its version."""

    version = models.PositiveBigIntegerField(default=0)
    min_runtime = models.FloatField(default=_DEFAULTS.min_runtime)
    start_timeout = models.FloatField(default=_DEFAULTS.start_timeout)
    max_recycles = models.IntegerField(default=_DEFAULTS.max_recycles)
    oversell_thousandths = models.PositiveIntegerField(default=UNIT)
    stop_timeout = models.FloatField(default=_DEFAULTS.stop_timeout)
    default_image = models.CharField(max_length=500, default=_DEFAULTS.default_image)
    gang_scheduler = models.CharField(max_length=20, default=_DEFAULTS.gang_scheduler.value)
    gang_queue = models.CharField(max_length=63, blank=True)
    reserve_after = models.FloatField(default=_DEFAULTS.reserve_after)
    half_life = models.FloatField(default=_DEFAULTS.half_life)
    grace_period = models.FloatField(default=_DEFAULTS.grace_period)
    stop_idle_gpus_after = models.FloatField(default=0)
    webhook_hosts = models.JSONField(default=list, blank=True)
    keep_jobs = models.FloatField(default=0)
    keep_logs = models.FloatField(default=0)
    keep_uploads = models.FloatField(default=0)
    installation = models.CharField(
        max_length=16, default=_new_installation, help_text="Labels all that is ours on Kubernetes."
    )

    class Meta:
        verbose_name_plural = "site settings"

    def __str__(self) -> str:
        return f"version {self.version}"

    @classmethod
    def load(cls, *, lock: bool = False) -> Self:
        return (cls.objects.select_for_update() if lock else cls.objects).get_or_create(pk=1)[0]

    @property
    def values(self) -> Settings:
        return Settings(
            self.min_runtime,
            self.start_timeout,
            self.max_recycles,
            Fraction(self.oversell_thousandths, UNIT),
            self.stop_timeout,
            self.default_image,
            GangScheduler(self.gang_scheduler),
            self.gang_queue,
            self.reserve_after,
            self.half_life,
            self.grace_period,
            self.stop_idle_gpus_after,
            tuple(self.webhook_hosts),
            self.keep_jobs,
            self.keep_logs,
            self.keep_uploads,
        )
