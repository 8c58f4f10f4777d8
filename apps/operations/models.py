from django.db import models


class Bookmark(models.Model):
    """How far pruning has come in its round of one table."""

    table = models.CharField(max_length=100, primary_key=True)
    last_id = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.table} after {self.last_id}"
