"""Reading and writing a quota's `budget`."""

from dataclasses import replace
from typing import Any

from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field
from fairturn.domain.money import money_data, read_money
from fairturn.domain.nodes import Node
from fairturn.domain.periods import Period
from fairturn.domain.resources import COST, amounts_data
from fairturn.domain.site.model import Budget

_PER = "per"


def read_budget(field: Field) -> Budget | None:
    if not field.keys():
        return None
    hours = {key: entry.node for key, entry in field.entries() if key not in (_PER, COST)}
    amounts = replace(field, node=Node(hours, field.node.line)).resources()
    if field[COST]:
        amounts[COST] = read_money(field[COST])
    if not amounts:
        field.fail("needs resource-hours or a cost, such as {gpu: 500, per: month}")
    if not all(amounts.values()):
        field.fail("would be spent before it began; to start nothing, pause the queue")
    per = field[_PER]
    if per.text().lower() not in list(Period):
        per.fail(f"{f'{quoted(per.text())} is not a period' if per else 'is required'}; use one of {', '.join(Period)}")
    return Budget(amounts, Period(per.text().lower()))


def budget_data(budget: Budget) -> dict[str, Any]:
    hours = amounts_data({name: amount for name, amount in budget.amounts.items() if name != COST})
    cost = {COST: money_data(budget.amounts[COST])} if COST in budget.amounts else {}
    return {**hours, **cost, _PER: budget.per.value}
