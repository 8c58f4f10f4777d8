from django.db import models
from django.utils import timezone

from apps.accounts.models import Token


class Tally(models.Model):
    """One row: what has happened to jobs since metrics were first read. It outlasts the jobs."""

    cursor = models.PositiveBigIntegerField(help_text="The last event of the feed that is counted.")
    counts = models.JSONField(default=dict, help_text="By leaf, then by what happened.")
    waits = models.JSONField(default=dict, help_text="By leaf: a histogram.")

    def __str__(self) -> str:
        return f"tally until event {self.cursor}"


class Answer(models.Model):
    """What a request with an Idempotency-Key was answered."""

    token = models.ForeignKey(Token, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    sealed = models.TextField(help_text="It may hold a new secret, so only the caller's token opens it.")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "key"], name="one_answer_for_a_key")]

    def __str__(self) -> str:
        return f"answer for {self.key}"


class Bookmark(models.Model):
    """How far pruning has come in its round of one table."""

    table = models.CharField(max_length=100, primary_key=True)
    last_id = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.table} after {self.last_id}"
