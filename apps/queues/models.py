from django.db import models

from apps.quotas.models import Quota
from fairturn.domain.site.model import Policy, QueueRules

_DEFAULTS = QueueRules()


class Queue(models.Model):
    quota = models.OneToOneField(Quota, models.PROTECT, related_name="queue")
    name = models.TextField()
    priority = models.IntegerField(default=_DEFAULTS.priority, help_text="Higher goes first in each round.")
    policy = models.CharField(
        max_length=20,
        choices=[(policy.value, policy.value) for policy in Policy],
        default=_DEFAULTS.policy.value,
        help_text="Round looks past jobs that cannot start; Block does not; Intelligent does below the threshold.",
    )
    threshold = models.IntegerField(default=_DEFAULTS.threshold, help_text="For the Intelligent policy.")
    paused = models.BooleanField(default=False, help_text="Takes submissions, but starts no job.")
    draining = models.BooleanField(default=False, help_text="Takes no submissions; the jobs that it has still run.")
    preempt_lower_priority = models.BooleanField(
        default=False, help_text="A job may preempt this queue's jobs of a lower priority."
    )
    last_turn = models.PositiveBigIntegerField(default=0)
    # Its quota was removed, or is no longer a leaf.
    archived = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> QueueRules:
        return QueueRules(
            self.priority, Policy(self.policy), self.threshold, self.paused, self.preempt_lower_priority, self.draining
        )
