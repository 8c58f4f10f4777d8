"""A bill's JSON as a table for people, rounded so that each column adds up to its total."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import COUNTS, format_amount, in_order

_JOB = ("name", "department", "quota", "user")
GROUPINGS: Mapping[str, tuple[str, ...]] = {
    **{key: (key,) for key in ("department", "quota", "user", "pool")},
    "job": ("job", *_JOB),
    "attempt": ("job", "attempt", "outcome", *_JOB),
}
"""The labels of each line."""

_GIB = 2**30


@dataclass(frozen=True, slots=True)
class Table:
    labels: Sequence[str]
    figures: Sequence[str]
    """The headings of the columns of numbers."""
    lines: Sequence[tuple[Sequence[str], Sequence[str]]]
    """The labels and the figures of each."""
    sums: Sequence[tuple[str, Sequence[str]]]
    """The total, and then what no job was billed for."""


def hours_unit(resource: str) -> tuple[int, str]:
    """How many base units people count as one, and what an hour of that is called."""
    return (_GIB, "Gi-hours") if format_amount(resource, _GIB * UNIT) == "1Gi" else (1, "hours")


def tabulate(bill: Mapping[str, Any]) -> Table:
    labels, lines, total, pools = GROUPINGS[bill["by"]], bill["results"], bill["total"], bill["unallocated"] or []
    names = in_order({name for each in (*lines, total or {}, *pools) for name in each.get("hours", ())} - COUNTS)
    has_preempted = any(each and (each["preempted"]["hours"] or each["preempted"]["cost"]) for each in (*lines, total))
    headings = [*(f"{name} {hours_unit(name)[1]}" for name in names), "cost"]
    # One page of a longer bill does not add up to its total, and a bill that does needs no second rounding.
    wholes = [total] if total and bill.get("next") else []
    values = [_values(each, names) for each in (*lines, *wholes, *pools)]
    if has_preempted:
        headings += [*(f"preempted {heading}" for heading in headings)]
        parts = [_values(each["preempted"], names) for each in (*lines, *wholes)] + [
            [Fraction()] * (len(names) + 1)
        ] * len(pools)
        values = [whole + part for whole, part in zip(values, parts, strict=True)]
    columns = [_column([row[index] for row in values], len(lines), bool(wholes)) for index in range(len(headings))]
    rows = [[f"{figure:,f}" for figure in row] for row in zip(*columns, strict=True)]
    titles = ["Total", *(f"Unallocated in {pool['pool']}" for pool in pools), *["Total with unallocated"] * bool(pools)]
    named = [[str(line[key] or "-") for key in labels] for line in lines]
    sums = list(zip(titles, rows[len(lines) :], strict=False)) if total else []
    return Table(labels, headings, list(zip(named, rows, strict=False)), sums)


def apportion(parts: Sequence[Fraction], places: int) -> list[Decimal]:
    """Each rounded up or down, so that together they make their rounded sum. The largest remainders go up."""
    scaled = [part * 10**places for part in parts]
    rounded = list(map(math.floor, scaled))
    short = math.floor(sum(scaled) + Fraction(1, 2)) - sum(rounded)
    for index in sorted(range(len(parts)), key=lambda index: rounded[index] - scaled[index])[:short]:
        rounded[index] += 1
    return [Decimal(each).scaleb(-places) for each in rounded]


def _values(spent: Mapping[str, Any], names: Sequence[str]) -> list[Fraction]:
    hours = (Fraction(str(spent["hours"].get(name, 0))) / hours_unit(name)[0] for name in names)
    return [*hours, Fraction(str(spent["cost"]))]


def _column(values: Sequence[Fraction], count: int, has_total: bool) -> list[Decimal]:
    """Given the lines, perhaps their total, and the pools. Gives those, always with the total, and the sum of all."""
    places = 4 if 0 < max(map(abs, values), default=0) < 1 else 2
    lines, pools = apportion(values[:count], places), apportion(values[count + has_total :], places)
    [total] = apportion([values[count] if has_total else sum(values[:count], Fraction())], places)
    return [*lines, total, *pools, total + sum(pools)]
