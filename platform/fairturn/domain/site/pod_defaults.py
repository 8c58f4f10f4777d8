"""What a department adds to every pod."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from fairturn.domain.fields import Field

PodDefaults: TypeAlias = Mapping[str, Any]
"""Checked, and otherwise as a site file states it."""


def read_pod_defaults(field: Field) -> PodDefaults:
    return field.data() or {}
