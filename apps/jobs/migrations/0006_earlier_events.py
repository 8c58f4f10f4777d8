from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Exists, F, Max, OuterRef, Q, Subquery


def give_kinds_and_numbers(apps: Apps, schema_editor: object) -> None:
    attempts, events, feeds = (apps.get_model("jobs", name).objects for name in ("Attempt", "Event", "Feed"))
    earlier = events.filter(job=OuterRef("job"), id__lt=OuterRef("id")).order_by("-id")
    notes = events.filter(kind="note")
    notes.filter(~Exists(earlier)).update(kind="submitted")
    notes.exclude(state=Subquery(earlier.values("state")[:1])).update(kind=F("state"))
    preempted = attempts.filter(
        Q(ended_at=None) | Q(ended_at__gte=OuterRef("at")),
        job=OuterRef("job"),
        outcome="preempted",
        started_at__lte=OuterRef("at"),
    )
    events.filter(Exists(preempted), kind="stopping").update(kind="preempted")

    events.update(number=F("id"))
    feeds.update_or_create(pk=1, defaults=events.aggregate(last_number=Max("number", default=0)))


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_web_and_ci")]
    operations = [migrations.RunPython(give_kinds_and_numbers, migrations.RunPython.noop)]
