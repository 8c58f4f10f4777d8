"""A bill over time: use, cost and waits for each hour, day or month, and what budgets had spent."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

from apps.billing.amounts import Spent
from apps.billing.bills import Bill
from apps.billing.records import Figures
from apps.billing.scope import names_of
from apps.billing.spending import Budgets, Spending
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field
from fairturn.domain.periods import Grain
from fairturn.domain.windows import Window

MOST_STEPS = 1000

_LONGEST_BY_DEFAULT = {Grain.HOUR: timedelta(days=2), Grain.DAY: timedelta(days=62)}


@dataclass(frozen=True, slots=True)
class Course:
    """One group's figures, step by step."""

    name: str | None
    figures: list[Figures]
    preempted: list[Spent]

    @classmethod
    def sum(cls, name: str | None, steps: int, parts: "list[Course]") -> Self:
        course = cls(name, [Figures() for _ in range(steps)], [Spent() for _ in range(steps)])
        for part, index in itertools.product(parts, range(steps)):
            course.figures[index].add(part.figures[index])
            course.preempted[index].add(part.preempted[index])
        return course


class Series:
    """It shares the bill's reading of the books, so make it before using the bill."""

    def __init__(self, bill: Bill, step: Field) -> None:
        self.bill, self.by = bill, "quota" if bill.is_by_job else bill.by
        self.grain = grain = _read_grain(step, bill.elapsed)
        start, end = bill.elapsed.start, bill.elapsed.end
        starts = list(itertools.islice(grain.starts(start, end), MOST_STEPS + 1)) if start < end else []
        if len(starts) > MOST_STEPS:
            step.fail(f"the period has more than {MOST_STEPS:,} {grain}s; choose a longer step or a shorter period")
        self.steps = [Window(max(each, start), min(grain.end(each), end)) for each in starts]
        """The first and the last may be cut short. Those still to come are left out."""
        self._budgets = Budgets(bill.scope, self.steps, grain)
        bill.edges |= {each.start for each in self.steps} | self._budgets.edges

    @cached_property
    def courses(self) -> list[Course]:
        found = defaultdict[Any, Course](lambda: Course.sum(None, len(self.steps), []))
        for index, step in enumerate(self.steps):
            for account, figures in self.bill.reading.within(step):
                if account in self.bill.scope:
                    course = found[getattr(account, self.by)]
                    course.figures[index].spent.add(figures.spent)
                    if figures.starts:
                        course.figures[index].add_waits(figures)
                    if account.preempted:
                        course.preempted[index].add(figures.spent)
        names = names_of(self.by, found)
        named = (Course(names[key], course.figures, course.preempted) for key, course in found.items())
        return sorted(named, key=lambda course: (course.name is None, course.name))

    @cached_property
    def total(self) -> Course:
        return Course.sum(None, len(self.steps), self.courses)

    @cached_property
    def others(self) -> list[Spent] | None:
        """All other tenants together, for a member who has asked for all that is theirs."""
        scope = self.bill.scope
        if scope.sees_all or scope.is_limited or scope.filters:
            return None
        found = [Spent() for _ in self.steps]
        for spent, step in zip(found, self.steps, strict=True):
            for account, figures in self.bill.reading.within(step):
                if account not in scope:
                    spent.add(figures.spent)
        return found

    @cached_property
    def budgets(self) -> list[Spending]:
        return self._budgets.spending(self.bill.reading)


def _read_grain(step: Field, period: Window) -> Grain:
    if not step.text():
        fitting = (grain for grain, longest in _LONGEST_BY_DEFAULT.items() if period.end - period.start <= longest)
        return next(fitting, Grain.MONTH)
    try:
        return Grain(step.text())
    except ValueError:
        step.fail(f"{quoted(step.text())} is not one of {', '.join(reversed(Grain))}")
