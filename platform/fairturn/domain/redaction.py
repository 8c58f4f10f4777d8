"""A job's documents without what only their author may read: variables, mounted files and credentials."""

import re
from typing import Any

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_documents
from fairturn.domain.jobwriter import write_documents

HIDDEN = "HIDDEN_BY_FAIRTURN"

_CREDENTIAL = r"(?:token|secret|password|passwd|credentials?|(?:api|access|secret|private)[-_]?key)"
_CREDENTIAL_KEY = re.compile(rf"{_CREDENTIAL}$", re.IGNORECASE)
_IN_TEXT = (
    re.compile(r"(://)[^\s/@]{1,2000}(?=@)"),
    re.compile(r"(://[^\s?]{1,2000}\?)[^\s'\"]+"),
    re.compile(rf"({_CREDENTIAL}=|--[\w-]{{0,40}}{_CREDENTIAL} +|Bearer +)(?:'[^']*'|\"[^\"]*\"|[^\s'\"]+)", re.I),
)
_VALUES_BY_NAME = frozenset({"env_vars", "variables", "data", "binaryData"})
# Each holds variables in a form that is not worth taking apart.
_OPAQUE = frozenset({"runtimeEnv", "run_options", "kubectl.kubernetes.io/last-applied-configuration"})


def redacted(data: Any, key: str = "") -> Any:
    """`key` is the one that the data stands under."""
    if key in _OPAQUE or (isinstance(data, str) and _CREDENTIAL_KEY.search(key)):
        return HIDDEN
    if isinstance(data, dict):
        if key in _VALUES_BY_NAME:
            return dict.fromkeys(data, HIDDEN)
        is_variable = key in ("env", "httpHeaders")
        return {name: HIDDEN if is_variable and name == "value" else redacted(data[name], name) for name in data}
    if isinstance(data, list):
        return [redacted(item, key) for item in data]
    if isinstance(data, str):
        return _redacted_yaml(data) if key == "runtimeEnvYAML" else redacted_text(data)
    return data


def redacted_text(text: str) -> str:
    """Without the passwords and signatures of addresses, and the values of options such as `--token`."""
    for pattern in _IN_TEXT:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def _redacted_yaml(text: str) -> str:
    try:
        return write_documents([redacted(read_documents(text, [])[0].data())])
    except InvalidInput:
        return HIDDEN if text.strip() else text
