"""Giving a group's pods the devices and the neighbours that the engine planned for them."""

from fairturn.backends.base import Launch
from fairturn.backends.kuberay.api import Json


def fit_hardware(spec: Json, launch: Launch) -> None:
    pass
