from django.db import models

from apps.jobs.models.jobs import Job


class RaySubmission(models.Model):
    """What Ray's client knows a job by."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="ray_submission")

    def __str__(self) -> str:
        return str(self.pk)
