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
    number = models.BigIntegerField(null=True, help_text="Its place in the feed, given once it has committed.")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["id"], condition=models.Q(number=None), name="events_to_number")]
        constraints = [
            models.UniqueConstraint(
                fields=["number"], condition=models.Q(number__isnull=False), name="one_event_of_a_number"
            )
        ]

    def __str__(self) -> str:
        return f"{self.state}: {self.message}"


class Feed(models.Model):
    """One row. It outlives the events, so that no number is given twice when the newest are deleted."""

    last_number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"numbered up to {self.last_number}"
