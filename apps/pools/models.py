from dataclasses import asdict
from typing import Self

from django.db import models

from apps.quotas.models import Quota
from fairturn.domain.fields import read_data
from fairturn.domain.quantities import UNIT
from fairturn.domain.site import model as site
from fairturn.domain.site.pools import read_pool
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
    instance_types = models.JSONField(default=list, blank=True)
    stated = models.JSONField(default=dict, blank=True, help_text="With a template: its entry in the site file.")
    # Kept when removed, because attempts still name it.
    archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> site.PoolRules:
        stated = read_pool(read_data(self.stated)) if self.stated else None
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
            tuple(site.InstanceType(**each) for each in self.instance_types),
            stated.template if stated else None,
            stated,
        )


class Listing(models.Model):
    name = models.CharField(max_length=63, unique=True)
    family = models.CharField(max_length=63)
    arch = models.CharField("architecture", max_length=63, blank=True)
    millicpu = models.PositiveIntegerField()
    memory_bytes = models.PositiveBigIntegerField()
    gpus = models.PositiveIntegerField("GPUs")
    gpu_maker = models.CharField("GPU maker", max_length=63, blank=True)
    gpu_model = models.CharField("GPU model", max_length=63, blank=True)
    gpu_resource = models.CharField("GPU resource", max_length=317, blank=True)
    optimised = models.CharField("kind", max_length=63, blank=True)
    price = models.PositiveBigIntegerField(null=True)
    spot_price = models.PositiveBigIntegerField(null=True)

    class Meta:
        verbose_name = "instance type"

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, listing: site.Listing) -> Self:
        values = asdict(listing)
        return cls(millicpu=values.pop("cpu"), memory_bytes=values.pop("memory") // UNIT, **values)

    @property
    def value(self) -> site.Listing:
        return site.Listing(
            self.name,
            self.family,
            self.arch,
            self.millicpu,
            self.memory_bytes * UNIT,
            self.gpus,
            self.gpu_maker,
            self.gpu_model,
            self.gpu_resource,
            self.optimised,
            self.price,
            self.spot_price,
        )


class AppliedNodePool(models.Model):
    """A pool whose Karpenter NodePool Fairturn looks after."""

    pool = models.CharField(max_length=253, unique=True)
    may_exist = models.BooleanField(default=False, help_text="Fairturn has tried to make it.")
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.pool


class PoolOrder(models.Model):
    name = models.CharField(max_length=253)
    namespace = models.CharField(max_length=63, blank=True)
    selector = models.JSONField(default=dict, blank=True)
    pools = models.JSONField(default=list)
    position = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["position", "id"]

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
