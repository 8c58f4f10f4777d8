"""What was sent to the backend for each attempt, and what each reader may see of it."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User

from apps.jobs.models import Attempt, Job, Manifest
from apps.jobs.models.manifests import Authorship
from fairturn.domain.jobwriter import job_documents, write_documents
from fairturn.domain.redaction import HIDDEN, redacted


@dataclass(frozen=True, slots=True)
class ShownManifest:
    text: str
    attempt: int | None
    """The attempt for which it was sent. None if it is the job as it was submitted."""
    is_redacted: bool


def record(attempt: Attempt, documents: Sequence[Mapping[str, Any]]) -> None:
    """The signatures of the attempt's addresses are its credentials, so they are not even stored."""
    text = re.sub(rf"(/{re.escape(attempt.name)}/)[\w-]{{43}}", rf"\1{HIDDEN}", json.dumps(documents))
    row = Manifest(attempt=attempt, content=zlib.compress(text.encode()))
    # A launch may be repeated.
    Manifest.objects.bulk_create([row], update_conflicts=True, unique_fields=["attempt"], update_fields=["content"])


def author_id(job: Job) -> int:
    """The only user who may read its variables."""
    return Authorship.objects.filter(job=job).values_list("user", flat=True).first() or job.user_id


def shown_to(user: User, job: Job, attempt: Attempt | None) -> ShownManifest:
    """What was sent for the attempt; if nothing was, what was submitted."""
    is_author = author_id(job) == user.pk
    row = Manifest.objects.filter(attempt=attempt).first() if attempt else None
    if attempt and row:
        documents, number = json.loads(zlib.decompress(row.content)), attempt.number
    elif is_author and job.source:  # its comments may hold anything
        return ShownManifest(job.source, None, is_redacted=False)
    else:
        documents, number = job_documents(job.spec), None
    shown = documents if is_author else redacted(documents)
    return ShownManifest(write_documents(shown), number, is_redacted=shown != documents)
