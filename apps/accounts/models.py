from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from apps.accounts.decoders import SortedKeys


class Department(models.Model):
    name = models.CharField(max_length=100, unique=True)
    allow = models.JSONField(default=dict, blank=True, help_text="What its pods may have beyond the ordinary.")
    checkpoints = models.CharField(
        max_length=253, blank=True, help_text="The volume claim, in each of its namespaces, for its jobs' checkpoints."
    )
    pod_defaults = models.JSONField(
        default=dict, blank=True, decoder=SortedKeys, help_text="What is added to each of its pods."
    )
    # Kept when removed, because its jobs still name it.
    archived = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name


class Role(models.Model):
    department = models.ForeignKey(Department, models.CASCADE, related_name="roles")
    name = models.CharField(max_length=100)
    default_priority = models.IntegerField(default=0, help_text="For jobs that state none.")
    max_priority = models.IntegerField(default=0, help_text="The highest that its members may give a job.")
    manager = models.BooleanField(default=False, help_text="May reorder, hold and cancel all the department's jobs.")
    groups = models.JSONField(default=list, blank=True, help_text="Whoever signs on with one of these has the role.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["department", "name"], name="one_role_of_a_name")]

    def __str__(self) -> str:
        return f"{self.department}: {self.name}"


class Member(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    department = models.ForeignKey(Department, models.CASCADE, related_name="members")
    role = models.ForeignKey(Role, models.CASCADE, related_name="members")
    max = models.JSONField(default=dict, blank=True, help_text="Their own limit, in place of the department's.")
    from_sign_on = models.BooleanField(
        default=False, help_text="Given by a group at the identity provider, and so no part of the site file."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "department"], name="one_role_in_a_department")]

    def __str__(self) -> str:
        return f"{self.user} in {self.department}"


class Token(models.Model):
    class Scope(models.TextChoices):
        READ = "read"
        WRITE = "write"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.WRITE)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.name} of {self.user}"
