"""Zipped working directories."""

import io
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from fairturn.domain.errors import InvalidInput, quoted

MAX_BYTES = 100 * 2**20  # the most that Ray's dashboard takes
MAX_UNPACKED_BYTES = 2**30
MAX_FILES = 100_000


def refuse_if_too_large(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidInput(
            f"the working directory is more than {MAX_BYTES >> 20} MiB zipped; list data and checkpoints in .gitignore"
        )


def zip_of(folder: Path, files: Iterable[Path]) -> bytes:
    """The same files give the same bytes, so unchanged code is stored once."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in files:
            status = path.stat()
            if status.st_size > MAX_UNPACKED_BYTES:
                raise InvalidInput(f"{path} is too large to upload; list it in .gitignore")
            with path.open("rb") as source:
                _add(archive, path.relative_to(folder).as_posix(), status.st_mode, source)
            refuse_if_too_large(buffer.tell())
    return buffer.getvalue()


def zip_of_tar(source: IO[bytes], target: IO[bytes]) -> None:
    """Links and devices are left out, as Ray leaves them out."""
    size = 0
    try:
        with tarfile.open(fileobj=source) as tar, zipfile.ZipFile(target, "w") as archive:
            for count, entry in enumerate(tar, 1):
                _refuse_if_too_much(count, size := size + entry.size)
                name = PurePosixPath(entry.name).as_posix()
                if entry.isdir() and name != ".":
                    archive.mkdir(name, 0o755)
                elif entry.isfile() and (content := tar.extractfile(entry)):
                    _add(archive, name, entry.mode, content)
                    refuse_if_too_large(target.tell())
    except (tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError) as error:
        raise InvalidInput(f"this is not a readable tar archive: {str(error).partition(':')[0]}") from None


def check_archive(file: IO[bytes]) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            _refuse_if_too_much(len(members), sum(member.file_size for member in members))
            for name in archive.namelist():
                if PureWindowsPath(name).anchor or "\\" in name or ".." in PurePosixPath(name).parts:
                    raise InvalidInput(f"the archive's {quoted(name)} is not a plain path inside its folder")
            if damaged := archive.testzip():
                raise InvalidInput(f"the archive's {quoted(damaged)} is damaged")
    # zipfile raises RuntimeError for encrypted members and unknown methods.
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        raise InvalidInput(f"this is not a readable zip archive: {error}") from None


def _add(archive: zipfile.ZipFile, name: str, mode: int, source: IO[bytes]) -> None:
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    member.external_attr = (0o100755 if mode & 0o100 else 0o100644) << 16
    with archive.open(member, "w") as target:
        shutil.copyfileobj(source, target)


def _refuse_if_too_much(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_UNPACKED_BYTES:
        raise InvalidInput(f"the archive unpacks to more than {MAX_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GiB")
