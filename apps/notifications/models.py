import uuid
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from apps.accounts.models import Department
from fairturn.domain.site.webhook_hosts import parse_address


class Channel(models.TextChoices):
    EMAIL = "email", "E-mail"
    WEBHOOK = "webhook", "Signed webhook"
    SLACK = "slack", "Slack"


class Endings(models.TextChoices):
    ALL = "all", "Every ending"
    FAILURES = "failures", "Only failures"
    NONE = "none", "Never"


class Subscription(models.Model):
    """What someone wants to be told, and where. It covers their own jobs, a department's, or the whole site's."""

    user = models.ForeignKey(User, models.CASCADE, related_name="subscriptions")
    department = models.ForeignKey(Department, models.CASCADE, null=True, related_name="+")
    whole_site = models.BooleanField(default=False)
    channel = models.CharField(max_length=10, choices=Channel)
    address = models.CharField(max_length=2000)
    secret = models.CharField(max_length=100, blank=True, help_text="Kept as it is, because it signs each webhook.")

    started = models.BooleanField(default=False)
    ended = models.CharField(max_length=10, choices=Endings, default=Endings.ALL)
    preempted = models.BooleanField(default=False)
    budget_thresholds = models.JSONField(default=list, help_text="Rising percentages.")
    paused = models.BooleanField(default=False)

    since = models.BigIntegerField(help_text="The feed's cursor when it was made or resumed.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"subscription {self.pk} of {self.user}"

    @property
    def is_personal(self) -> bool:
        return not self.whole_site and self.department_id is None

    @property
    def topics(self) -> list[str]:
        chosen = {
            "starts": self.started,
            "endings": self.ended == Endings.ALL,
            "failures": self.ended == Endings.FAILURES,
            "preemptions": self.preempted,
            f"budgets at {' and '.join(f'{each}%' for each in self.budget_thresholds)}": self.budget_thresholds,
        }
        return [topic for topic, is_chosen in chosen.items() if is_chosen]

    @property
    def shown_address(self) -> str:
        """Whoever has a Slack address can post with it."""
        if self.channel != Channel.SLACK:
            return self.address
        address = parse_address(self.address)
        return f"{address.scheme}://{address.authority}/…{address.target[1:][-4:]}"


class Delivery(models.Model):
    """One message in the outbox. It gathers notices until it is first tried."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        DROPPED = "dropped"

    class Kind(models.TextChoices):
        JOBS = "jobs"
        BUDGET = "budget"
        TEST = "test"

    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="deliveries")
    key = models.UUIDField(default=uuid.uuid4, help_text="What the receiver knows it by, on every try.")
    kind = models.CharField(max_length=10, choices=Kind)
    size = models.PositiveIntegerField(default=0, help_text="How many notices it has gathered.")
    subject = models.TextField(blank=True, help_text="Written at each try, from what its owner may then see.")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    tries = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, help_text="Its next try, or the end of a sender's claim. Null when over.")
    tried_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="deliveries_due")]

    def __str__(self) -> str:
        return f"delivery {self.key}"

    @property
    def is_gathering(self) -> bool:
        return bool(self.due_at and not self.tries and self.due_at > timezone.now())

    @property
    def is_overdue(self) -> bool:
        return bool(self.due_at and timezone.now() - self.due_at > timedelta(minutes=5))


class Notice(models.Model):
    """One thing to tell, kept until its delivery is over."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="notices")
    type = models.CharField(max_length=20)
    job_id = models.BigIntegerField(null=True, help_text="No foreign key, so that old jobs are deleted freely.")
    data = models.JSONField(help_text="As a webhook gives it.")

    def __str__(self) -> str:
        return self.type


class Crossing(models.Model):
    """A subscription has been told of this threshold in this period."""

    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="crossings")
    quota = models.CharField(max_length=100)
    threshold = models.PositiveSmallIntegerField()
    renews_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["subscription", "quota", "threshold", "renews_at"], name="told_once")
        ]

    def __str__(self) -> str:
        return f"{self.threshold}% of the budget of {self.quota}"


class Bookmark(models.Model):
    """One row: how far the feed has been put in the outbox."""

    cursor = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"read up to {self.cursor}"
