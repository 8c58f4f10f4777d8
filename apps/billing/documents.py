"""Bills as plain data, for the API and for the tables that the CLI and the pages share."""

from collections.abc import Mapping, Sequence
from typing import Any

from apps.billing.amounts import HOURS_UNIT, Spent, Use, money
from apps.billing.bills import Bill, Line
from apps.billing.unallocated import Unallocated
from fairturn.domain.resources import in_order


def bill_data(bill: Bill, lines: Sequence[Line], *, with_totals: bool) -> dict[str, Any]:
    """The totals take a reading of the whole period, so only a first page has them."""
    pools = bill.unallocated if with_totals else None
    return {
        "results": [{**line.labels, **use_data(line.use)} for line in lines],
        "by": bill.by,
        "from": bill.window.start.isoformat().replace("+00:00", "Z"),
        "to": bill.window.end.isoformat().replace("+00:00", "Z"),
        "total": use_data(bill.total) if with_totals else None,
        "unallocated": None if pools is None else list(map(_unallocated_data, pools)),
    }


def use_data(use: Use) -> dict[str, Any]:
    return _spent_data(use.spent) | {"preempted": _spent_data(use.preempted)}


def _unallocated_data(pool: Unallocated) -> dict[str, Any]:
    whole = {"node_hours": pool.node_hours / HOURS_UNIT, "nodes_cost": money(pool.nodes.cost)}
    return {"pool": pool.pool, **_spent_data(pool.spent), **whole}


def _spent_data(spent: Spent) -> dict[str, Any]:
    return {"hours": _hours_data(spent.hours), "cost": money(spent.cost)}


def _hours_data(hours: Mapping[str, int]) -> dict[str, float]:
    return {name: hours[name] / HOURS_UNIT for name in in_order(hours)}
