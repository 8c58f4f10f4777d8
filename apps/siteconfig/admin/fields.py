"""Form fields that only split what was typed. The values stay text, for the site file's reader to judge."""

from collections.abc import Mapping
from typing import Any

import yaml
from django import forms

from fairturn.domain.errors import InvalidInput
from fairturn.domain.nodefilters import Labels
from fairturn.domain.nodes import Node, parse
from fairturn.domain.resources import Resources, format_amount, in_order
from fairturn.domain.shorthand import split_pairs


class _Lines(forms.CharField):
    def __init__(self, help_text: str, *, rows: int = 4, label: str | None = None) -> None:
        widget = forms.Textarea({"rows": rows, "cols": 60})
        super().__init__(required=False, label=label, help_text=help_text, widget=widget)


class PairsField(_Lines):
    """`cpu: 40`, one to a line."""

    def clean(self, value: Any) -> dict[str, str]:
        try:
            return split_pairs(super().clean(value))
        except InvalidInput as error:
            raise forms.ValidationError(str(error)) from None


class NamesField(_Lines):
    """One to a line, since a name may hold commas and spaces."""

    def clean(self, value: Any) -> list[str]:
        return [name for line in super().clean(value).splitlines() if (name := line.strip())]


class YamlField(_Lines):
    """A part of the site file, as it is written there."""

    def clean(self, value: Any) -> Node | None:
        if not (text := super().clean(value)):
            return None
        try:
            return parse(text, [])[0]
        except InvalidInput as error:
            raise forms.ValidationError(str(error)) from None
        except IndexError:  # only comments
            return None


def amounts_text(amounts: Resources) -> str:
    return "\n".join(f"{name}: {format_amount(name, amounts[name])}" for name in in_order(amounts))


def labels_text(labels: Labels) -> str:
    return "\n".join(f"{key}: {value or chr(34) * 2}" for key, value in labels.items())


def yaml_text(data: object) -> str:
    return yaml.safe_dump(data, default_flow_style=None, sort_keys=False).strip() if data else ""


def yaml_lines(data: Mapping[str, object]) -> str:
    """One key to a line."""
    entries = (yaml.safe_dump({key: value}, default_flow_style=True, width=2**30) for key, value in data.items())
    return "\n".join(entry.strip()[1:-1] for entry in entries) or "{}"
