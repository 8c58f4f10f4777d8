"""The words for what one job does to another: preemption, reservations, budgets and dependencies."""

from collections.abc import Sequence

from fairturn.domain.durations import format_duration
from fairturn.domain.money import MONEY_UNIT
from fairturn.domain.resources import COST, format_amount
from fairturn.engine.budgets import SpentBudget
from fairturn.engine.reasons import about, in_account
from fairturn.engine.tree import QuotaTree

MAY_NOT_PREEMPT = "it could preempt for room, but that is reserved for a job ahead that has waited long"
RESERVED = "The room that it could use is reserved for a job ahead that has waited long"


def claimed(borrowers: int, juniors: int, extras: int) -> str:
    if not borrowers and not juniors:
        return "Holds room that elastic jobs give back" if extras else "Holds room that stopping jobs will free"
    outranks = f"{_jobs(juniors)} of a lower priority in its queue"
    if not borrowers:
        return f"Preempts {outranks}"
    return f"Reclaims its guarantee by preempting {_jobs(borrowers, 'borrowing ')}" + f" and {outranks}" * bool(juniors)


def budget_spent(tree: QuotaTree, leaf: str, budget: SpentBudget, now: float) -> str:
    if budget.resource == COST:
        spent, limit = (f"{amount / MONEY_UNIT:,.2f}" for amount in (budget.spent, budget.limit))
    else:
        spent, limit = (f"{format_amount(budget.resource, int(each))} hours" for each in (budget.spent, budget.limit))
    return (
        f"Budget({budget.resource}) is spent {in_account(tree, leaf, budget.quota)}: "
        f"{limit} a {budget.per}, used {spent}; it renews in {about(budget.renews_at - now)}"
    )


def reserved_for_another(resource: str, where: str, request: int, spare: float, start_in: float | None) -> str:
    figures = f"request {format_amount(resource, request)}, unreserved {format_amount(resource, int(max(0, spare)))}"
    why = f"Room({resource}) {where} is reserved for a job ahead that has waited long: {figures}"
    if start_in is None or start_in < 1:
        return why
    return f"{why}; with a time limit under {format_duration(int(start_in))}, it could run meanwhile"


def reserved_for_it(start_in: float | None) -> str:
    by = "" if not start_in else f", and the running jobs' time limits free enough within {about(start_in)}"
    return f"room is being reserved for it{by}"


def waiting_for(jobs: Sequence[str]) -> str:
    return f"Waiting for {', '.join(jobs[:5])}{f' and {len(jobs) - 5} more' if jobs[5:] else ''} to succeed"


def outranked(who: str, priority: int, own_priority: int) -> str:
    return f"Preempted{who and f' by {who}'}: in its queue, priority {priority} goes before its own {own_priority}"


def reclaimed(who: str, path: str) -> str:
    return f"Preempted{who and f' by {who}'}: it was borrowing room that quota {path} reclaimed for its guarantee"


def _jobs(count: int, kind: str = "") -> str:
    return f"{count} {kind}{'job' if count == 1 else 'jobs'}"
