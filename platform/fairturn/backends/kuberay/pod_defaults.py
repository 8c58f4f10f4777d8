"""Adding a department's defaults to a pod."""

from fairturn.backends.base import Launch
from fairturn.backends.kuberay.api import Json


def add_defaults(template: Json, group: str, launch: Launch) -> None:
    pass
