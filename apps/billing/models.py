from typing import Self

from django.contrib.auth.models import User
from django.db import models

from apps.accounts.models import Department
from apps.quotas.models import Quota


class PoolSpan(models.Model):
    """A stretch of time in which a pool's nodes, and their prices, stayed the same."""

    pool = models.CharField(max_length=63)
    nodes = models.PositiveIntegerField()
    size = models.JSONField(help_text="The CPU, memory and accelerators of all its nodes.")
    price = models.PositiveBigIntegerField(help_text="Of all its nodes for an hour, in millionths.")
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["until"], name="pool_spans_by_end")]
        constraints = [models.UniqueConstraint(fields=["pool"], condition=models.Q(until=None), name="one_open_span")]

    def __str__(self) -> str:
        return f"{self.nodes} nodes in {self.pool}"


class Books(models.Model):
    """One row: how far the allocation rows have been posted."""

    step = models.PositiveBigIntegerField(default=0, help_text="Raised by each posting.")
    last_id = models.PositiveBigIntegerField(default=0, help_text="Rows up to it are posted, or listed as unposted.")
    pruned_until = models.DateTimeField(null=True, help_text="The latest end of any job that has been pruned.")

    def __str__(self) -> str:
        return f"step {self.step}"

    @classmethod
    def load(cls) -> Self:
        return cls.objects.first() or cls(pk=1)


class Unposted(models.Model):
    """The id of an allocation row that posting has gone past: its attempt was open, or it had yet to commit."""

    id = models.BigIntegerField(primary_key=True)
    passed_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"allocation {self.pk}"


class Entry(models.Model):
    """What bills need of an allocation row whose attempt has ended, under the same id. It outlives the job."""

    id = models.BigIntegerField(primary_key=True)
    step = models.PositiveBigIntegerField(db_index=True, help_text="The one that posted it.")
    department = models.ForeignKey(Department, models.PROTECT, null=True, related_name="+", db_index=False)
    quota = models.ForeignKey(Quota, models.PROTECT, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    pool = models.CharField(max_length=63, blank=True)
    preempted = models.BooleanField()
    held = models.JSONField(help_text="What all its pods were charged.")
    taken = models.JSONField(help_text="What they took of nodes.")
    price = models.PositiveBigIntegerField()
    since = models.DateTimeField(db_index=True)
    until = models.DateTimeField()
    waited = models.PositiveBigIntegerField(null=True, help_text="On one entry of each job: its wait, in milliseconds.")
    is_long = models.BooleanField(help_text="It would touch too many hourly totals, and so is in none.")

    class Meta:
        indexes = [models.Index(fields=["until"], condition=models.Q(is_long=True), name="long_entries")]

    def __str__(self) -> str:
        return f"entry {self.pk}"


class Totals(models.Model):
    """The entries of one hour, day or month, added up."""

    grain = models.CharField(max_length=5)
    start = models.DateTimeField()
    step = models.PositiveBigIntegerField(help_text="The last that added to it.")
    lines = models.JSONField(help_text="Each account, followed by its figures.")
    first_job = models.BigIntegerField(help_text="With `last_job`, the range of ids in which to look for its jobs.")
    last_job = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["grain", "start"], name="one_total_of_a_period")]

    def __str__(self) -> str:
        return f"the {self.grain} from {self.start}"
