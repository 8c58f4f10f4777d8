from django.db import models


class Lease(models.Model):
    """Two rows: the right to run a pass, and the right to record what the cluster does."""

    epoch = models.PositiveBigIntegerField(default=0)
    expires_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True, help_text="When a pass last ran to its end.")
    durations = models.JSONField(default=dict, help_text="Of all passes, as a histogram.")

    def __str__(self) -> str:
        return f"epoch {self.epoch}"


class Sync(models.Model):
    """One row: when all open attempts were last compared with the backend."""

    at = models.DateTimeField(null=True)
    last_fresh_at = models.DateTimeField(null=True, help_text="The same, but kept when the view goes stale.")
    version = models.PositiveBigIntegerField(null=True, help_text="Of the configuration that the watcher went by.")
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"synced at {self.at}"


class MeterReading(models.Model):
    """One row: the allocation rows until `at`, added up. Without it, they are added up afresh."""

    at = models.DateTimeField()
    accounts = models.JSONField()

    def __str__(self) -> str:
        return f"use until {self.at}"


class Forecast(models.Model):
    """One row: when the waiting jobs were last expected to start."""

    made_at = models.DateTimeField()
    starts = models.JSONField(help_text="By job id: the earliest, likely and latest moment, and why one is unknown.")

    def __str__(self) -> str:
        return f"forecast of {self.made_at}"
