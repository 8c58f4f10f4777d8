"""The short ways to describe a job and amounts, which the CLI's options and the forms share."""

import re
from typing import Any

from fairturn.domain.errors import InvalidInput, quoted

_PAIR = re.compile(r"\"?([^\s:=\"]+)\"?\s*[\s:=]\s*(?:\"\"|\"?([^\"]+)\"?)")


def spec_data(
    entrypoint: str, *, cpu: str | None, memory: str | None, gpu: str | None, workers: int | None
) -> dict[str, Any]:
    """The amounts are each worker's, beside a head of 1 CPU; with no workers, they are the head's."""
    stated = {"cpu": cpu or "1", "memory": memory, "gpu": gpu}
    resources = {name: amount for name, amount in stated.items() if amount}
    if not workers:
        return {"entrypoint": entrypoint, "resources": resources}
    group = {"name": "workers", "replicas": workers, "resources": resources}
    return {"entrypoint": entrypoint, "resources": {"cpu": "1"}, "workers": [group]}


def split_pairs(text: str) -> dict[str, str]:
    """`cpu: 40`, `cpu=40` or `cpu 40`, between commas or one to a line. The values stay text."""
    pairs: dict[str, str] = {}
    for entry in filter(None, map(str.strip, re.split(r"\n|,(?!\d)", text.strip("{}")))):
        match = _PAIR.fullmatch(entry)
        if match is None:
            raise InvalidInput(f"Write each as name: value or name=value, not as {quoted(entry)}.")
        if match[1] in pairs:
            raise InvalidInput(f"{match[1]} is given twice.")
        pairs[match[1]] = match[2] or ""
    return pairs
