"""Uploaded `py_modules`. A job's runtime environment names each as `upload://DIGEST/FILE`, until it is launched."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

WHEEL = re.compile(r"(\w[\w.]*-\w[\w.!+]*)(-\d\w*)?((-[\w.]+){3}\.whl)", re.ASCII)
"""Its name and version, its build tag, and the rest."""

_ADDRESS = re.compile(rf"upload://([0-9a-f]{{64}})/(?:module\.zip|({WHEEL.pattern}))", re.ASCII)


class Module(NamedTuple):
    digest: str
    wheel: str = ""
    """The name of its file, if pip must install it."""

    @property
    def address(self) -> str:
        return f"upload://{self.digest}/{self.wheel or 'module.zip'}"


def uploaded_modules(runtime_env: Mapping[str, Any]) -> list[Module]:
    matches = map(_ADDRESS.fullmatch, runtime_env.get("py_modules", ()))
    return [Module(match[1], match[2] or "") for match in matches if match]


def package_name(digest: str, wheel: str = "") -> str:
    """Ray caches a package by name alone, so the name holds the digest: in a wheel's, as the build tag."""
    parts = WHEEL.fullmatch(wheel)
    return f"{parts[1]}-0{digest[:32]}{parts[3]}" if parts else f"_ray_pkg_{digest}.zip"
