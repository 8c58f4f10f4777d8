"""Taking in a job's code, and handing it to the job's pods."""

import hashlib
import tempfile
from collections.abc import Iterable

from django.contrib.auth.models import User
from django.core.files import File
from django.db.models import Q
from django.utils import timezone

from apps.jobs import addresses
from apps.jobs.models import Attempt, Job, Upload
from apps.quotas.selectors import StoredTree
from fairturn.backends.base import Code, LaunchRejected
from fairturn.domain import archives
from fairturn.domain.errors import Forbidden, InvalidInput, NotFound, quoted
from fairturn.domain.modules import uploaded_modules

WRAPPED = "wrapped.zip"

_ROUTE = "code"


def store(*, actor: User, chunks: Iterable[bytes], is_tar: bool = False) -> Upload:
    """The same archive from the same user is stored once. A tar archive is stored as a zip."""
    if not StoredTree().usable_leaves(actor):
        raise Forbidden("you may not submit to any quota; ask a site admin for a role")
    with tempfile.TemporaryFile() as sent, tempfile.TemporaryFile() as converted:
        for chunk in chunks:
            sent.write(chunk)
            archives.refuse_if_too_large(sent.tell())
        if is_tar:
            sent.seek(0)
            archives.zip_of_tar(sent, converted)
        file = converted if is_tar else sent
        archives.check_archive(file)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        # Sending it again makes it new, so that it is not cleared away before the job that will name it arrives.
        Upload.objects.filter(user=actor, digest=digest).update(created_at=timezone.now())
        content = File(file, name=f"{actor.pk}-{digest}.zip")
        return Upload.objects.get_or_create(user=actor, digest=digest, defaults={"file": content})[0]


def find(*, actor: User, digest: str) -> Upload:
    upload = Upload.objects.filter(user=actor, digest=digest).first()
    if upload is None:
        raise InvalidInput(f"you have no upload {quoted(digest)}", field="upload")
    return upload


def code_for(attempt: Attempt, upload: Upload) -> Code:
    address = addresses.signed_address(_ROUTE, attempt)
    return Code(upload.digest, upload.read, f"{address}/code.zip", f"{address}/{WRAPPED}")


def modules_for(attempt: Attempt, job: Job) -> dict[str, Code]:
    """By their addresses in the job's runtime environment."""
    address, found = addresses.signed_address(_ROUTE, attempt), {}
    for module in uploaded_modules(job.spec.runtime_env):
        upload = _module(job, module.digest)
        if upload is None:
            raise LaunchRejected(f"Its module {module.address} is not stored; submit it again with Ray's client")
        urls = (f"{address}/{module.digest}/{module.wheel or name}" for name in ("code.zip", WRAPPED))
        found[module.address] = Code(upload.digest, upload.read, next(urls), next(urls), module.wheel)
    return found


def stored_modules(job: Job) -> set[int]:
    """The ids of the uploads that a draft's `py_modules` name. Once they are in its `modules`, pruning leaves them."""
    named = uploaded_modules(job.stored_spec["runtime_env"])
    return {upload.pk for module in named if (upload := _module(job, module.digest))}


def find_signed(signed: str, module: str = "") -> Upload:
    """The job's working directory, or its module with that digest."""
    job = addresses.find_attempt(_ROUTE, signed).job
    is_named = any(each.digest == module for each in uploaded_modules(job.spec.runtime_env))
    upload = _module(job, module) if is_named else None if module else job.upload
    if upload is None:
        raise NotFound(addresses.WRONG)
    return upload


def _module(job: Job, digest: str) -> Upload | None:
    """A colleague's too, if a job of the department has it: this job may be a copy of that one."""
    shared = Q(importers__department=job.department_id or 0)
    return Upload.objects.filter(Q(user=job.user_id) | shared, digest=digest).first()
