"""Bills as plain data, for the API and for the tables that the CLI and the pages share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from apps.billing.amounts import HOURS_UNIT, Spent, Use, money
from apps.billing.bills import Bill, Line
from apps.billing.series import Course, Series
from apps.billing.unallocated import Unallocated
from fairturn.domain.resources import in_order


def bill_data(bill: Bill, lines: Sequence[Line], *, with_totals: bool) -> dict[str, Any]:
    """The totals take a reading of the whole period, so only a first page has them."""
    pools = bill.unallocated if with_totals else None
    return {
        "results": [{**line.labels, **use_data(line.use)} for line in lines],
        "by": bill.by,
        "from": _moment(bill.window.start),
        "to": _moment(bill.window.end),
        "total": use_data(bill.total) if with_totals else None,
        "unallocated": None if pools is None else list(map(_unallocated_data, pools)),
        "pruned_until": bill.pruned_until and _moment(bill.pruned_until),
    }


def series_data(series: Series) -> dict[str, Any]:
    """Each list has one figure for each of `starts`."""
    return {
        "results": [{series.by: course.name, **_course_data(course)} for course in series.courses],
        "next": None,
        "by": series.by,
        "from": _moment(series.bill.window.start),
        "to": _moment(series.bill.window.end),
        "step": series.grain,
        "starts": [_moment(step.start) for step in series.steps],
        "total": _course_data(series.total),
        "others": None if series.others is None else {"hours": _steps_data(series.others)["hours"]},
        "budgets": list(map(asdict, series.budgets)),
    }


def use_data(use: Use) -> dict[str, Any]:
    return _spent_data(use.spent) | {"preempted": _spent_data(use.preempted)}


def _course_data(course: Course) -> dict[str, Any]:
    return _steps_data([each.spent for each in course.figures]) | {
        "preempted": _steps_data(course.preempted),
        "started": [each.starts for each in course.figures],
        "mean_wait": [each.mean_wait for each in course.figures],
        "longest_wait": [each.longest_wait / 1000 if each.starts else None for each in course.figures],
    }


def _steps_data(steps: Sequence[Spent]) -> dict[str, Any]:
    names = in_order({name for each in steps for name in each.hours})
    hours = {name: [each.hours.get(name, 0) / HOURS_UNIT for each in steps] for name in names}
    return {"hours": hours, "cost": [money(each.cost) for each in steps]}


def _moment(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _unallocated_data(pool: Unallocated) -> dict[str, Any]:
    whole = {"node_hours": pool.node_hours / HOURS_UNIT, "nodes_cost": money(pool.nodes.cost)}
    return {"pool": pool.pool, **_spent_data(pool.spent), **whole}


def _spent_data(spent: Spent) -> dict[str, Any]:
    return {"hours": _hours_data(spent.hours), "cost": money(spent.cost)}


def _hours_data(hours: Mapping[str, int]) -> dict[str, float]:
    return {name: hours[name] / HOURS_UNIT for name in in_order(hours)}
