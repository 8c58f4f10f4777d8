from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from apps.jobs.models.jobs import Job
from apps.jobs.models.uploads import Upload


class RaySubmission(models.Model):
    """What Ray's client knows a job by. `ray job delete` deletes this row, and leaves the job."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="ray_submission")
    submission_id = models.CharField(max_length=253)
    scope = models.CharField(max_length=40, help_text="The job's queue and department: whoever shares both sees it.")
    entrypoint = models.TextField()
    metadata = models.JSONField(default=dict)
    runtime_env = models.JSONField(default=dict, help_text="As the client sent it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission_id", "scope"], name="one_job_for_a_submission_id")]

    def __str__(self) -> str:
        return self.submission_id


class RayPackage(models.Model):
    """The name that one user's client gave an upload. Clients choose it, so it proves nothing about the content."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="+")
    sent_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_package_of_a_name")]

    def __str__(self) -> str:
        return self.name
