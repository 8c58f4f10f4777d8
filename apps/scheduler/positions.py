"""The order of the jobs in any number of queues, from one query."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from django.db.models import Min, OuterRef, Subquery, TextField, Value
from django.db.models.functions import Cast, Concat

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


def fronts(queue_ids: Collection[int], order: TurnOrder, depth: int = DEEPEST_POSITION) -> dict[int, list[int]]:
    """By queue: the ids of its first queued jobs. The database orders each user's, and fair share merges them."""
    own = Job.objects.filter(state=State.QUEUED, queue=OuterRef("queue"), user=OuterRef("user")).order_by(*QUEUE_ORDER)
    place = Concat(Cast("priority", TextField()), Value(" "), Cast("id", TextField()), output_field=TextField())
    one_for_each_user = Lane.objects.filter(queue__in=queue_ids).values("queue", "user").annotate(first=Min("pk"))
    rows = Lane.objects.filter(pk__in=one_for_each_user.values("first")).annotate(
        places=_Joined(own.annotate(place=place).values("place")[:depth], output_field=TextField())
    )
    by_queue = defaultdict(list)
    for queue_id, leaf, user, places in rows.values_list("queue", "queue__quota__name", "user__username", "places"):
        if places:
            by_queue[queue_id].append(_places(places, order.of_user(leaf, user)))
    return {each: [job_id for *_, job_id in islice(heapq.merge(*by_queue[each]), depth)] for each in queue_ids}


def _places(text: str, use: float) -> Iterator[tuple[int, float, int]]:
    for place in text.split(","):
        priority, _, job_id = place.partition(" ")
        yield -int(priority), use, int(job_id)
