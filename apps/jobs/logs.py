"""An attempt's log, kept as chunks keyed by byte offset so that it outlives the cluster."""

from collections.abc import Iterator

from django.db import transaction

from apps.jobs.models import Attempt, LogChunk
from fairturn.backends.base import LogPiece

CHUNK_BYTES = 2**18
_BYTES_PER_QUERY = 2**22


@transaction.atomic
def append(attempt: Attempt, piece: LogPiece) -> bool:
    """Add what follows `attempt.log_size`. False if another worker got there first."""
    offset, size = attempt.log_size, attempt.log_size + len(piece.data)
    if not Attempt.objects.filter(pk=attempt.pk, log_size=offset).update(log_size=size, log_cursor=piece.cursor):
        return False
    for start in range(0, len(piece.data), CHUNK_BYTES):
        LogChunk.objects.create(attempt=attempt, offset=offset + start, data=piece.data[start : start + CHUNK_BYTES])
    attempt.log_size, attempt.log_cursor = size, piece.cursor
    return True


def read(attempt: Attempt, offset: int = 0, until: int | None = None) -> Iterator[bytes]:
    """From the offset to `until`, or to the size that the log had when the attempt's row was read."""
    end = attempt.log_size if until is None else min(until, attempt.log_size)
    if offset >= end:
        return
    chunks = attempt.log_chunks.order_by("offset")
    first = chunks.filter(offset__lte=offset).values_list("offset", flat=True).last() or 0
    # By bytes and not by rows, since a job that prints a line at a time has very many small chunks.
    for start in range(first, end, _BYTES_PER_QUERY):
        batch = chunks.filter(offset__gte=start, offset__lt=min(start + _BYTES_PER_QUERY, end))
        for at, data in batch.values_list("offset", "data"):
            yield bytes(data[max(0, offset - at) : end - at])
