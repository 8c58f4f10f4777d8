from django.db import models

from apps.jobs.models import Attempt, Job
from apps.sizing.summaries import Summaries, Summary


class Sampling(models.Model):
    """All that was measured of one attempt. It does not grow with the length of the run."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, related_name="sampling")
    groups = models.JSONField(help_text="What sampling needs of the job's spec, by group.")
    stored_summaries = models.JSONField(default=dict, help_text="By group and resource.")
    tried_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True, help_text="Why the last try gave no CPU or memory.")
    cursor = models.JSONField(default=dict, help_text="What the next sample is measured from.")

    gpu_problem = models.TextField(blank=True)
    gpus_read_at = models.DateTimeField(null=True)
    gpus_held = models.PositiveIntegerField(default=0, help_text="GPUs and slices, whether or not they were reported.")
    quiet_since = models.JSONField(default=dict, help_text="The Unix time, by device, of those that are doing nothing.")
    idle_gpus = models.PositiveIntegerField(default=0, help_text="Those that have been quiet for long enough to flag.")
    idle_since = models.DateTimeField(null=True, help_text="Since when all of those have.")
    warned_at = models.DateTimeField(null=True, help_text="When its history said that it will be stopped.")

    def __str__(self) -> str:
        return f"samples of attempt {self.attempt_id}"

    @property
    def summaries(self) -> Summaries:
        stored = self.stored_summaries
        return {(group, name): Summary(**each) for group in stored for name, each in stored[group].items()}

    def add(self, group: str, resource: str, by_pod: list[int]) -> None:
        stored = self.stored_summaries.setdefault(group, {})
        stored[resource] = (Summary(**stored.get(resource, {})) + Summary.of(by_pod)).to_stored()


class Resubmission(models.Model):
    """A job that was made from another, with the suggested request."""

    original = models.ForeignKey(Job, models.CASCADE, related_name="resubmissions")
    job = models.OneToOneField(Job, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"job {self.original_id} as job {self.job_id}"
