"""The short ways to describe a job and amounts, which the CLI's options and the forms share."""

import re
from collections.abc import Mapping
from typing import Any

from fairturn.domain.errors import InvalidInput, quoted

_PAIR = re.compile(r"\"?([^\s:=\"]+)\"?\s*[\s:=]\s*(?:\"\"|\"?([^\"]+)\"?)")
_VARIABLE = re.compile(r"(?:export +)?([^\s=]+) *= *(.*)")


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


def form_data(values: Mapping[str, Any]) -> dict[str, Any]:
    """The spec that the submit form's fields describe. GPU models and pools go with the amounts."""
    data = spec_data(**{name: values[name] for name in ("entrypoint", "cpu", "memory", "gpu", "workers")})
    sized = data["workers"][0] if values["workers"] else data
    sized["gpu_models"] = [values["gpu_model"]] if values["gpu_model"] else []
    sized["pools"] = values["pools"].replace(",", " ").split()
    runtime_env = {
        "working_dir": values["working_dir"],
        "pip": values["pip"].split(),
        "env_vars": split_variables(values["env_vars"]),
    }
    return data | {
        "image": values["image"] or None,
        "runtime_env": {key: value for key, value in runtime_env.items() if value},
        "spot": values["spot"],
        "preemptible": not values["protected"],
    }


def split_variables(text: str) -> dict[str, str]:
    """`NAME=value`, one to a line, as in a `.env` file or a shell script."""
    variables: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        match = _VARIABLE.fullmatch(line)
        if match is None:
            raise InvalidInput(f"write line {number} as NAME=value, not as {quoted(line)}", field="env_vars")
        name, value = match.groups()
        if name in variables:
            raise InvalidInput(f"{name} is given twice", field="env_vars")
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        variables[name] = value[1:-1] if is_quoted else value
    return variables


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
