from django.db import models

from apps.jobs.models.attempts import Attempt


class Manifest(models.Model):
    """What was sent to the backend for an attempt."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, related_name="manifest")

    def __str__(self) -> str:
        return str(self.pk)
