from django.contrib.auth.models import User
from django.db import models

from apps.jobs.models.attempts import Attempt
from apps.jobs.models.jobs import Job


class Manifest(models.Model):
    """What was sent to the backend for an attempt."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, related_name="manifest")
    content = models.BinaryField(default=bytes, help_text="A JSON list of documents, compressed with zlib.")

    def __str__(self) -> str:
        return f"the manifest of attempt {self.attempt_id}"


class Authorship(models.Model):
    """Who wrote a job that a manager resubmitted. Its variables stay theirs alone to read."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="authorship")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"the author of job {self.job_id}"
