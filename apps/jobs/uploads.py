"""Taking in a job's code, and handing it to the job's pods."""

import hashlib
import tempfile
from collections.abc import Iterable

from django.contrib.auth.models import User
from django.core.files import File

from apps.jobs import addresses
from apps.jobs.models import Attempt, Upload
from apps.quotas.selectors import StoredTree
from fairturn.backends.base import Code
from fairturn.domain import archives
from fairturn.domain.errors import Forbidden, InvalidInput, NotFound, quoted

_ROUTE = "code"


def store(*, actor: User, chunks: Iterable[bytes]) -> Upload:
    """The same archive from the same user is stored once."""
    if not StoredTree().usable_leaves(actor):
        raise Forbidden("you may not submit to any quota; ask a site admin for a role")
    digest = hashlib.sha256()
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
            archives.refuse_if_too_large(file.tell())
        archives.check_archive(file)
        content = File(file, name=f"{actor.pk}-{digest.hexdigest()}.zip")
        return Upload.objects.get_or_create(user=actor, digest=digest.hexdigest(), defaults={"file": content})[0]


def find(*, actor: User, digest: str) -> Upload:
    upload = Upload.objects.filter(user=actor, digest=digest).first()
    if upload is None:
        raise InvalidInput(f"you have no upload {quoted(digest)}", field="upload")
    return upload


def code_for(attempt: Attempt, upload: Upload) -> Code:
    address = addresses.signed_address(_ROUTE, attempt)
    return Code(upload.digest, upload.read, f"{address}/code.zip", f"{address}/wrapped.zip")


def find_signed(signed: str) -> Upload:
    upload = Upload.objects.filter(jobs=addresses.find_attempt(_ROUTE, signed).job_id).first()
    if upload is None:
        raise NotFound(addresses.WRONG)
    return upload
