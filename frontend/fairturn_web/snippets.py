"""How to use a token from a shell or a pipeline, ready to paste."""

import json
import shlex
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from urllib.parse import quote


@dataclass(frozen=True, slots=True)
class Snippet:
    place: str
    advice: str
    by_tool: dict[str, str]


@dataclass(frozen=True, slots=True)
class _Tool:
    install: str
    variables: dict[str, str]
    secret_variable: tuple[str, str]
    """A name, and its value with TOKEN where the token goes."""
    command: str


def snippets(url: str, quota: str, secret: str) -> list[Snippet]:
    """Only the shell's holds the token: the others go into repositories."""
    tools = {
        "fairturn": _Tool(
            'pip install "$FAIRTURN_SOURCE"',
            {"FAIRTURN_URL": url},
            ("FAIRTURN_TOKEN", "TOKEN"),
            f"fairturn submit --quota {shlex.quote(quota)} --working-dir . --wait -- python train.py",
        ),
        "ray job submit": _Tool(
            f'pip install "ray[default]=={_ray_version()}"',
            {"RAY_ADDRESS": f"{url}/ray/{quote(quota)}"},
            ("RAY_JOB_HEADERS", json.dumps({"Authorization": "Bearer TOKEN"})),
            "ray job submit --working-dir . -- python train.py",
        ),
    }
    source = "For fairturn, set the variable FAIRTURN_SOURCE to your copy of it: a wheel's address, or git+https://…"
    return [
        Snippet("Shell", "", {name: _shell(tool, secret) for name, tool in tools.items()}),
        Snippet(
            "GitHub Actions",
            f"Save the token as the repository secret FAIRTURN_TOKEN. {source}",
            {name: _github(tool) for name, tool in tools.items()},
        ),
        Snippet(
            "GitLab CI",
            f"Save the token as the masked CI/CD variable FAIRTURN_TOKEN. {source}",
            {name: _gitlab(tool) for name, tool in tools.items()},
        ),
    ]


def _shell(tool: _Tool, secret: str) -> str:
    exports = [f"export {name}={shlex.quote(value)}" for name, value in _variables(tool, secret).items()]
    return "\n".join([*exports, tool.command])


def _github(tool: _Tool) -> str:
    variables = _variables(tool, "${{ secrets.FAIRTURN_TOKEN }}")
    if "FAIRTURN_SOURCE" in tool.install:
        variables["FAIRTURN_SOURCE"] = "${{ vars.FAIRTURN_SOURCE }}"
    lines = [
        "on: push",
        "jobs:",
        "  train:",
        "    runs-on: ubuntu-latest",
        "    env:",
        *(f"      {name}: '{value}'" for name, value in variables.items()),
        "    steps:",
        "      - uses: actions/checkout@v4",
        "      - uses: actions/setup-python@v5",
        "        with: {python-version: '3.11'}",
        f"      - run: {tool.install}",
        f"      - run: exec {tool.command}",  # a cancel signals only the step's own process
    ]
    return "\n".join(lines)


def _gitlab(tool: _Tool) -> str:
    variables = _variables(tool, "$FAIRTURN_TOKEN")
    lines = [
        "train:",
        "  image: python:3.11",
        "  variables:",
        *(f"    {name}: '{value}'" for name, value in variables.items() if name != "FAIRTURN_TOKEN"),
        "  script:",
        f"    - {tool.install}",
        f"    - {tool.command}",
    ]
    return "\n".join(lines)


def _variables(tool: _Tool, token: str) -> dict[str, str]:
    name, value = tool.secret_variable
    return tool.variables | {name: value.replace("TOKEN", token)}


@cache
def _ray_version() -> str:
    return metadata.version("ray")
