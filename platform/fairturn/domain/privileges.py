"""What a job asks for beyond an ordinary pod, and whether its department may have it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeAlias

from fairturn.domain.errors import Forbidden, quoted
from fairturn.domain.fields import Field

Allowances: TypeAlias = Mapping[str, Sequence[str]]
"""By kind of privilege: patterns for the values that are allowed."""

ANY = "*"
KINDS = {
    "privileged": "the privilege",
    "capabilities": "the capability",
    "host_namespaces": "the host namespace",
    "host_ports": "the host port",
    "host_paths": "the host path",
    "node_names": "a pod pinned to the node",
    "priority_classes": "the priority class",
    "service_accounts": "the service account",
    "exposed_services": "a Ray head exposed by",
    "network_rules": "a NetworkPolicy of its own, with",
    "volume_types": "a volume of the type",
    "uncharged": "a way to get resources that no quota counts,",
    "secrets": "the Secret",
    "volumes": "the volume claim",
}
DEFAULTS: Allowances = {"secrets": (ANY,), "volumes": (ANY,)}
"""A namespace belongs to one leaf, so what was put there is its department's, until a list says otherwise."""


@dataclass(frozen=True, slots=True)
class Privilege:
    kind: str
    value: str
    field: str | None = None
    line: int | None = None

    @classmethod
    def at(cls, field: Field, kind: str, value: str | None = None) -> "Privilege":
        return cls(kind, field.text() if value is None else value, field.path, field.node.line)


def check_privileges(privileges: Iterable[Privilege], allowances: Allowances, department: str | None) -> None:
    """The platform makes pods with its own rights, so this holds for site admins' jobs too."""
    for privilege in privileges:
        patterns = allowances.get(privilege.kind, DEFAULTS.get(privilege.kind, ()))
        if not any(_covers(pattern, privilege) for pattern in patterns):
            whom = f"the department {department}" if department else "a quota that no department owns"
            raise Forbidden(
                f"{KINDS[privilege.kind]} {quoted(privilege.value)} is not allowed for {whom}; "
                f"a site admin can list it in the department's allow.{privilege.kind}",
                field=privilege.field,
                line=privilege.line,
            )


def _covers(pattern: str, privilege: Privilege) -> bool:
    if privilege.kind != "host_paths" or pattern == ANY:
        return fnmatchcase(privilege.value, pattern)
    return ".." not in privilege.value.split("/") and f"{privilege.value}/".startswith(f"{pattern.rstrip('/')}/")


def read_allowances(field: Field) -> Allowances:
    """Each kind is `true`, `false` or a list. What only repeats a default is dropped."""
    allowances = {}
    for kind, entry in field.only(KINDS).entries():
        patterns = entry.texts() if isinstance(entry.node.value, list) else (ANY,) * entry.required().flag()
        if kind == "host_paths" and (relative := [each for each in patterns if each[0] != "/" and each != ANY]):
            entry.fail(f"{quoted(relative[0])} is not an absolute path")
        if patterns != DEFAULTS.get(kind, ()):
            allowances[kind] = patterns
    return allowances
