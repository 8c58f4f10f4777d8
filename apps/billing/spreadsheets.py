"""A bill as CSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from django.http import StreamingHttpResponse

from apps.billing.amounts import HOURS_UNIT, Spent, Use
from apps.billing.bills import Bill
from fairturn.domain.bill_tables import GROUPINGS, hours_unit
from fairturn.domain.money import MONEY_UNIT
from fairturn.domain.resources import in_order

_BOM = "\ufeff"
"""Without it, Excel takes the file to be in the local code page."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Where the list separator is a semicolon, a cell also begins after each one, whatever the quotes say.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
_PIECE = 2**16


def download(bill: Bill) -> StreamingHttpResponse:
    name = f"usage-by-{bill.by}-{bill.window.start:%F}-{bill.window.end:%F}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(_pieces(bill), content_type="text/csv; charset=utf-8", headers=headers)


def harmless(text: str) -> str:
    """An apostrophe makes text of what would be a formula."""
    return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", text))


def _pieces(bill: Bill) -> Iterator[str]:
    buffer = io.StringIO()
    buffer.write(_BOM)
    writer = csv.writer(buffer)
    for row in _rows(bill):
        writer.writerow(harmless(cell) if isinstance(cell, str) else cell for cell in row)
        if buffer.tell() >= _PIECE:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _rows(bill: Bill) -> Iterator[Sequence[object]]:
    """There is no row of totals, so that a column's sum is the total."""
    pools = bill.unallocated or []
    keys = list(dict.fromkeys([*GROUPINGS[bill.by], *(["pool"] if pools else [])]))
    names = in_order({*bill.total.spent.hours, *(name for pool in pools for name in pool.spent.hours)})
    figures = ["cost", *(f"{name} {hours_unit(name)[1]}" for name in names)]
    yield ["from", "to", "kind", *keys, *figures, *(f"preempted {figure}" for figure in figures)]
    period = [f"{moment:%F %T}" for moment in (bill.window.start, bill.window.end)]
    unlisted = Use()
    unlisted.spent.add(bill.total.spent)
    unlisted.preempted.add(bill.total.preempted)
    for line in bill.lines():
        unlisted.spent.add(line.use.spent, -1)
        unlisted.preempted.add(line.use.preempted, -1)
        labels = map(line.labels.get, keys)
        yield [*period, "jobs", *labels, *_figures(line.use.spent, names), *_figures(line.use.preempted, names)]
    if bill.pruned_until and (unlisted.spent.cost or any(unlisted.spent.hours.values())):
        blank = [None] * len(keys)
        yield [*period, "pruned", *blank, *_figures(unlisted.spent, names), *_figures(unlisted.preempted, names)]
    for pool in pools:
        labels = map({"pool": pool.pool}.get, keys)
        yield [*period, "unallocated", *labels, *_figures(pool.spent, names), *_figures(Spent(), names)]


def _figures(spent: Spent, names: Sequence[str]) -> list[Decimal]:
    hours = (Decimal(spent.hours.get(name, 0)) / (HOURS_UNIT * hours_unit(name)[0]) for name in names)
    return [Decimal(f"{figure:.6f}") for figure in (Decimal(spent.cost) / MONEY_UNIT, *hours)]
