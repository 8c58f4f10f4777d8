"""The words for what one job does to another: preemption, reservations, budgets and dependencies."""

from collections.abc import Sequence

from fairturn.domain.durations import format_duration
from fairturn.domain.money import MONEY_UNIT
from fairturn.domain.resources import format_amount
from fairturn.domain.site.model import COST
from fairturn.engine.budgets import SpentBudget
from fairturn.engine.reasons import about, in_account
from fairturn.engine.snapshot import ActiveJob, Hold
from fairturn.engine.tree import QuotaTree

RESERVED = "The room that it could use is reserved for a job ahead that has waited long"


def claimed(borrowers: int, juniors: int) -> str:
    if not borrowers and not juniors:
        return "Holds room that stopping jobs will free"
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
    by = "" if start_in is None else f", and the running jobs' time limits free enough within {about(start_in)}"
    return f"room is being reserved for it{by}"


def waiting_for(jobs: Sequence[str]) -> str:
    return f"Waiting for {', '.join(jobs[:5])}{f' and {len(jobs) - 5} more' if jobs[5:] else ''} to succeed"


def preempted_for(tree: QuotaTree, hold: Hold, victim: ActiveJob, who: str = "") -> str:
    """`who` names the preemptor, for a victim whose people may see it."""
    by = f" by {who}" if who else ""
    if victim.quota == hold.job.lane.quota:
        return f"Preempted{by}: in its queue, priority {hold.job.priority} goes before its {victim.priority}"
    quota = tree.path(hold.shelter or hold.job.lane.quota)
    return f"Preempted{by}: it was borrowing room that quota {quota} reclaimed for its guarantee"


def _jobs(count: int, kind: str = "") -> str:
    return f"{count} {kind}{'job' if count == 1 else 'jobs'}"
