from django.db import models


class Sweep(models.Model):
    """The jobs of one submission over parameters."""

    name = models.CharField(max_length=253)

    def __str__(self) -> str:
        return str(self.pk)
