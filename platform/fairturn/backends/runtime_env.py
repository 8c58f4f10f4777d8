"""A runtime environment on its way to a Ray that cannot see the submitter's disk."""

from collections.abc import Mapping
from typing import Any

from fairturn.domain.errors import InvalidInput, quoted

_INSTALLERS = ("pip", "uv")


def refuse_local_paths(runtime_env: Mapping[str, Any], *, has_code: bool) -> None:
    has_working_dir = has_code or "://" in runtime_env.get("working_dir", "")
    for installer in _INSTALLERS:
        if isinstance(file := runtime_env.get(installer), str) and not file.startswith("/") and not has_working_dir:
            raise InvalidInput(
                f"{quoted(file)} is taken for a requirements file, but the job has no working directory; "
                "upload one, or list the packages",
                field=f"runtime_env.{installer}",
            )
    for module in runtime_env.get("py_modules", ()):
        if "://" not in module:
            raise InvalidInput(
                f"{quoted(module)} is not an address; put the module in the working directory instead",
                field="runtime_env.py_modules",
            )


def working_dir_notes(runtime_env: Mapping[str, Any], *, has_code: bool) -> list[str]:
    if has_code or "://" in runtime_env.get("working_dir", "://"):
        return []
    return [f"The working_dir {runtime_env['working_dir']} is ignored: upload the code with --working-dir"]


def with_modules(runtime_env: Mapping[str, Any], addresses: Mapping[str, str]) -> dict[str, Any]:
    """With each uploaded module at the address where Ray will find it."""
    modules = [addresses.get(each, each) for each in runtime_env.get("py_modules", ())]
    return dict(runtime_env) | ({"py_modules": modules} if modules else {})


def portable(stated: Mapping[str, Any]) -> dict[str, Any]:
    runtime_env = dict(stated)
    if "://" not in runtime_env.get("working_dir", "://"):
        del runtime_env["working_dir"]
    for installer in _INSTALLERS:
        # Ray would look for a requirements file on the head's disk, and it is in the job's working directory.
        if isinstance(file := runtime_env.get(installer), str) and not file.startswith("/"):
            runtime_env[installer] = [f"-r ${{RAY_RUNTIME_ENV_CREATE_WORKING_DIR}}/{file}"]
    return runtime_env
