"""The order of the jobs in any number of queues, from one query."""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from itertools import islice
from typing import Any

from django.db.models import Func, Min, OuterRef, Subquery, TextField

from apps.jobs.models import Job, Lane
from apps.jobs.selectors import QUEUE_ORDER
from fairturn.domain.states import State
from fairturn.engine.order import TurnOrder

DEEPEST_POSITION = 1000


class _Joined(Subquery):
    """Its rows' `place` as one text with commas, in their order. SQLite has no lateral join to do this with."""

    template = "(SELECT group_concat(place, ',') FROM (%(subquery)s))"

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="array_to_string(ARRAY(%(subquery)s), ',')")


def fronts(queue_ids: Collection[int], order: TurnOrder, depth: int) -> dict[int, list[int]]:
    """By queue: the ids of its first queued jobs."""
    lines = _lines(queue_ids, order, depth)
    merged = {each: heapq.merge(*(map(partial(_place, use), line) for use, line in lines[each])) for each in queue_ids}
    return {each: [job_id for *_, job_id in islice(places, depth)] for each, places in merged.items()}


def positions_of(jobs: Collection[Job], order: TurnOrder) -> dict[int, int]:
    """By job id, for those of these queued jobs that are no deeper than `DEEPEST_POSITION`."""
    lines, positions = _lines({job.queue_id for job in jobs}, order, DEEPEST_POSITION), {}
    for job in jobs:
        own = (-job.priority, order.of_user(job.queue.quota.name, job.user.username), job.pk)
        ahead = sum(bisect.bisect_left(line, own, key=partial(_place, use)) for use, line in lines[job.queue_id])
        if ahead < DEEPEST_POSITION:
            positions[job.pk] = ahead + 1
    return positions


def _lines(queue_ids: Collection[int], order: TurnOrder, depth: int) -> dict[int, list[tuple[float, list[str]]]]:
    """By queue: each user's recent use, and their first jobs in order. Only fair share is left to apply."""
    own = Job.objects.filter(state=State.QUEUED, queue=OuterRef("queue"), user=OuterRef("user")).order_by(*QUEUE_ORDER)
    place = Func("priority", "id", template="%(expressions)s", arg_joiner=" || ' ' || ", output_field=TextField())
    one_for_each_user = Lane.objects.filter(queue__in=queue_ids).values("queue", "user").annotate(first=Min("pk"))
    rows = Lane.objects.filter(pk__in=one_for_each_user.values("first")).annotate(
        places=_Joined(own.annotate(place=place).values("place")[:depth], output_field=TextField())
    )
    lines = defaultdict(list)
    for queue_id, leaf, user, places in rows.values_list("queue", "queue__quota__name", "user__username", "places"):
        if places:
            lines[queue_id].append((order.of_user(leaf, user), places.split(",")))
    return lines


def _place(use: float, text: str) -> tuple[int, float, int]:
    priority, _, job_id = text.partition(" ")
    return -int(priority), use, int(job_id)
