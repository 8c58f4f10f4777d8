from django.db import models

from apps.quotas.models import Quota
from fairturn.domain.site import model as site
from fairturn.engine import cluster


class Pool(models.Model):
    name = models.CharField(max_length=63, unique=True)
    position = models.PositiveIntegerField(default=0)
    selector = models.JSONField(default=dict, blank=True)
    tolerations = models.JSONField(default=list, blank=True)
    quotas = models.ManyToManyField(Quota, related_name="pools", blank=True)
    node = models.JSONField(default=dict, blank=True)
    nodes = models.PositiveIntegerField(default=0, blank=True, help_text="Pretend nodes, on local Ray only.")
    max_nodes = models.PositiveIntegerField(default=0, blank=True, help_text="How far an autoscaler may grow it.")
    gpu_model = models.CharField("GPU model", max_length=63, blank=True)
    spot = models.BooleanField(default=False, help_text="Takes only the workers of jobs that ask for spot.")
    serverless = models.BooleanField(default=False, help_text="Always has room, and takes no gang-scheduled job.")
    price = models.PositiveBigIntegerField(default=0, help_text="Of a node for an hour, in millionths.")
    gpu_slices = models.JSONField("GPU slices", default=dict, blank=True)
    # Kept when removed, because attempts still name it.
    archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> site.PoolRules:
        return site.PoolRules(
            self.name,
            # PostgreSQL keeps no order of keys, and an export must not change by being applied.
            dict(sorted(self.selector.items())),
            tuple(dict(sorted(each.items())) for each in self.tolerations),
            tuple(sorted(quota.name for quota in self.quotas.all())),
            self.node,
            self.nodes,
            self.max_nodes,
            self.gpu_model,
            self.spot,
            self.serverless,
            self.price,
            self.gpu_slices,
        )


class PoolOrder(models.Model):
    name = models.CharField(max_length=253)
    namespace = models.CharField(max_length=63, blank=True)
    selector = models.JSONField(default=dict, blank=True)
    pools = models.JSONField(default=list)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> site.PoolOrder:
        return site.PoolOrder(self.name, tuple(self.pools), self.namespace or None, dict(sorted(self.selector.items())))


class Node(models.Model):
    name = models.CharField(max_length=253, unique=True)
    size = models.JSONField()
    labels = models.JSONField()
    taints = models.JSONField()
    taken = models.JSONField(help_text="By pods that belong to no open attempt.")
    usable = models.BooleanField()

    def __str__(self) -> str:
        return self.name

    @property
    def value(self) -> cluster.Node:
        return cluster.Node(self.name, self.size, self.labels, self.taints, self.taken, self.usable)
