from django.db import models
from django.utils import timezone


class Revision(models.Model):
    """The site file as a change left it. Each department has a series of its own, with only its part."""

    # Names rather than keys, so that the history outlives the department and the account.
    department = models.CharField(max_length=100, blank=True)
    number = models.PositiveIntegerField()
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150)
    summary = models.TextField()
    text = models.TextField()
    fingerprint = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["department", "number"], name="one_revision_of_a_number")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @property
    def way_back(self) -> str:
        """The note on a change that goes back to it. Each series has its own numbers, so it gives the time."""
        return f"Back to {self.at:%F %T} UTC"
