from django.db import models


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
