"""Where pods fetch their job's uploaded code. The address is their only credential."""

import shutil
import tempfile
import zipfile
from http import HTTPStatus

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from apps.jobs import uploads
from apps.jobs.models import Upload
from fairturn.domain.errors import NotFound

_BLOCK = 2**20


@require_safe
@never_cache
def download(
    request: HttpRequest, attempt: str, signature: str, *, wrapped: bool, module: str = ""
) -> HttpResponseBase:
    try:
        upload = uploads.find_signed(f"{attempt}/{signature}", module)
    except NotFound as refusal:
        return HttpResponse(f"{refusal}\n", content_type="text/plain", status=HTTPStatus.NOT_FOUND)
    if wrapped:
        return _for_rays_downloader(upload)
    file = upload.file.open("rb")
    blocks = iter(lambda: file.read(_BLOCK), b"")
    return StreamingHttpResponse(blocks, content_type="application/zip", headers={"Content-Length": upload.file.size})


def download_module(request: HttpRequest, attempt: str, signature: str, digest: str, name: str) -> HttpResponseBase:
    """Ray takes a wheel's name from its address."""
    return download(request, attempt, signature, wrapped=name == uploads.WRAPPED, module=digest)


def _for_rays_downloader(upload: Upload) -> FileResponse:
    """Ray strips an archive's top folder if there is nothing beside it, so this puts something there."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115  # the response closes it
    with upload.file.open("rb") as file:
        shutil.copyfileobj(file, copy, _BLOCK)
    with zipfile.ZipFile(copy, "a") as archive:
        if all("/" in name for name in archive.namelist()):
            archive.writestr(zipfile.ZipInfo(".fairturn"), "")
    copy.seek(0)
    response = FileResponse(copy, content_type="application/zip")
    response.block_size = _BLOCK
    return response
