from django.db import models
from django.utils import timezone

from apps.jobs.models.jobs import Job


class Event(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=10, help_text="The job's state after the event.")
    kind = models.CharField(
        max_length=10, default="note", help_text="`submitted`, `preempted`, the state that it moved to, or `note`."
    )
    message = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.state}: {self.message}"
