from django.db import models

from apps.accounts.models import Department


class Template(models.Model):
    """A job that a department has saved, to submit again."""

    department = models.ForeignKey(Department, models.CASCADE, related_name="templates")
    name = models.CharField(max_length=100)
    source = models.TextField(help_text="A job spec or a RayJob manifest.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["department", "name"], name="one_template_of_a_name")]

    def __str__(self) -> str:
        return self.name
