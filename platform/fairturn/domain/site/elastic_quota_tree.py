"""Writing a quota tree as an ElasticQuotaTree that reads back to the same tree."""

from typing import Any

import yaml

from fairturn.domain.resources import JOBS

_STANDARD = frozenset({"name", "min", "max", "namespaces", "children"})
_MAX_JOBS = "kube-queue/max-jobs"


def write_elastic_quota_tree(tree: dict[str, Any]) -> str:
    """The tree is a site file's. Fairturn's own keys are kept, or applying the result would drop them."""
    own: set[str] = set()

    def convert(quota: dict[str, Any]) -> dict[str, Any]:
        own.update(quota.keys() - _STANDARD)
        most = {_MAX_JOBS if name == JOBS else name: amount for name, amount in quota.get("max", {}).items()}
        converted = {"max": most, "children": [convert(child) for child in quota.get("children", ())]}
        return {key: converted.get(key, value) for key, value in quota.items()}

    document = {
        "apiVersion": "scheduling.sigs.k8s.io/v1beta1",
        "kind": "ElasticQuotaTree",
        "metadata": {"name": "elasticquotatree", "namespace": "kube-system"},
        "spec": {"root": convert(tree)},
    }
    note = f"# Only Fairturn reads {', '.join(sorted(own))}. Take them out for another scheduler.\n" if own else ""
    return note + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
