"""Keeping NodePools on the cluster as they are wanted. One that is not this installation's is never touched."""

from collections.abc import Mapping
from http import HTTPStatus

from fairturn.backends.base import BackendUnavailable
from fairturn.backends.kuberay.api import NODEPOOLS, Api, Json, Refused
from fairturn.domain.metadata import INSTALLATION
from fairturn.domain.site.templates import POOL_LABEL

_REMEDIES: Mapping[int, str] = {
    HTTPStatus.FORBIDDEN: "; set karpenter.enabled in the chart",
    HTTPStatus.NOT_FOUND: "; is Karpenter 1.0 or later installed?",
}


class Karpenter:
    """The cluster's NodePools as they were when it was made."""

    def __init__(self, api: Api, installation: str) -> None:
        self._api, self._installation = api, installation
        self._found = {each["metadata"]["name"]: each for each in api.items(NODEPOOLS.path())}

    def ours(self) -> list[str]:
        return [name for name, each in self._found.items() if _labels(each).get(INSTALLATION) == self._installation]

    def apply(self, wanted: Json) -> str:
        """Gives what keeps it from provisioning, if anything. One that `fairturn nodepools` printed is taken over."""
        name, labels = wanted["metadata"]["name"], _labels(wanted) | {INSTALLATION: self._installation}
        found = self._found.get(name)
        if found is None:
            body = wanted | {"metadata": {"name": name, "labels": labels}}
            self._api.call("POST", NODEPOOLS.path(), body, fieldValidation="Strict")
            return ""
        if POOL_LABEL not in _labels(found) or _labels(found).get(INSTALLATION) not in (None, self._installation):
            return f"the NodePool {name} exists, and is not this installation's; rename the pool or delete that one"
        if "deletionTimestamp" in found["metadata"]:
            return f"the NodePool {name} is being deleted, and will be made again once it is gone"
        changes = {f"/spec/{key}": value for key, value in wanted["spec"].items() if found["spec"].get(key) != value}
        if not labels.items() <= _labels(found).items():
            changes["/metadata/labels"] = _labels(found) | labels
        if changes:
            self._patch(found, changes)
        return "" if changes else _unreadiness(found)

    def release(self, name: str) -> None:
        """It stays, for an admin to look after."""
        labels = {key: value for key, value in _labels(self._found[name]).items() if key != INSTALLATION}
        self._patch(self._found[name], {"/metadata/labels": labels})

    def delete(self, name: str) -> None:
        """Karpenter then drains and removes its nodes."""
        self._api.delete(NODEPOOLS.path(name=name), self._found[name]["metadata"]["uid"], propagation="Background")

    def _patch(self, found: Json, changes: Json) -> None:
        changes = {"/metadata/resourceVersion": found["metadata"]["resourceVersion"], **changes}
        patch = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
        self._api.call("PATCH", NODEPOOLS.path(name=found["metadata"]["name"]), patch, fieldValidation="Strict")


def explain(error: BackendUnavailable) -> str:
    return f"{error}{_REMEDIES.get(error.status, '') if isinstance(error, Refused) else ''}"


def _labels(nodepool: Json) -> dict[str, str]:
    return dict(nodepool["metadata"].get("labels") or {})


def _unreadiness(nodepool: Json) -> str:
    conditions = nodepool.get("status", {}).get("conditions", ())
    failing = [each for each in conditions if each["status"] == "False"]
    causes = [each for each in failing if each["type"] != "Ready"] or failing
    return "; ".join(f"Karpenter says {each['reason']}: {each['message']}" for each in causes)
