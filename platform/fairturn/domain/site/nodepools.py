"""The Karpenter NodePool that provisions a pool's nodes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from fairturn.domain.nodefilters import INSTANCE_TYPE
from fairturn.domain.resources import CPU, MEMORY, format_amount
from fairturn.domain.site.matching import capacity_type
from fairturn.domain.site.model import Listing, PoolRules
from fairturn.domain.site.templates import CAPACITY_TYPE, OS, POOL_LABEL

NAME_PREFIX = "fairturn-"


def nodepool(pool: PoolRules, catalogue: Sequence[Listing]) -> dict[str, Any]:
    """It names the types, since only that label means the same on every cloud, and the catalogue may lack some."""
    template = pool.template
    assert template is not None
    names = {each.name for each in pool.instance_types}
    listings = [each for each in catalogue if each.name in names]
    largest = {CPU: max(each.cpu for each in listings), MEMORY: max(each.memory for each in listings)}
    allowed = {INSTANCE_TYPE: sorted(names), CAPACITY_TYPE: [capacity_type(pool)], OS: ["linux"]}
    labels = {**template.labels, **pool.selector, POOL_LABEL: pool.name}
    node = {
        "nodeClassRef": asdict(template.node_class),
        "requirements": [{"key": key, "operator": "In", "values": values} for key, values in allowed.items()],
        **({"taints": list(map(dict, template.taints))} if template.taints else {}),
        "expireAfter": "Never",  # expiry heeds no budget, and would drain a node under its jobs
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": NAME_PREFIX + pool.name, "labels": {POOL_LABEL: pool.name}},
        "spec": {
            "template": {
                "metadata": {"labels": {key: labels[key] for key in sorted(labels) if key != CAPACITY_TYPE}},
                "spec": node,
            },
            # Within one batch of pods, Karpenter counts down CPU and memory but not nodes.
            "limits": {
                "nodes": str(pool.max_nodes),
                **{name: format_amount(name, amount * pool.max_nodes) for name, amount in largest.items()},
            },
            "disruption": {
                "consolidationPolicy": "WhenEmpty",
                "consolidateAfter": f"{template.idle_after}s",
                # A change of the template or the catalogue makes nodes drift, and must not replace those in use.
                "budgets": [
                    {"nodes": "100%", "reasons": ["Empty"]},
                    {"nodes": "0", "reasons": ["Drifted", "Underutilized"]},
                ],
            },
        },
    }
