from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from apps.accounts.models import Department
from apps.queues.models import Queue


class Sweep(models.Model):
    """The jobs of one submission over parameters."""

    name = models.CharField(max_length=253)
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    department = models.ForeignKey(Department, models.PROTECT, null=True, related_name="+")
    queue = models.ForeignKey(Queue, models.PROTECT, related_name="+")
    size = models.PositiveIntegerField(help_text="How many jobs it made.")
    max_running = models.PositiveIntegerField(null=True)
    parameters = models.JSONField(default=list, help_text="Their names. Each job has its values in its spec.")
    entrypoint = models.TextField(blank=True, help_text="With its placeholders.")
    warnings = models.JSONField(default=list)
    submitted_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, help_text="Noted by the first pass after its last job has ended.")

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(ended_at=None), name="open_sweeps")]

    def __str__(self) -> str:
        return f"sweep {self.pk} ({self.name})"
