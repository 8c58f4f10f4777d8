from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class Upload(models.Model):
    """A zipped working directory, or a module."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64)
    file = models.FileField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now, help_text="When it was last sent.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "digest"], name="one_copy_of_an_upload")]

    def __str__(self) -> str:
        return self.digest

    def read(self) -> bytes:
        with self.file.open("rb") as file:
            return bytes(file.read())


class StoredChunk(models.Model):
    """A piece of a file in the database storage."""

    name = models.CharField(max_length=200)
    index = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "index"], name="one_chunk_at_an_index")]

    def __str__(self) -> str:
        return f"{self.name}[{self.index}]"
