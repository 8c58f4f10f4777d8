"""The shapes of sweeps, chains and schedules."""

from typing import Any

from rest_framework import serializers

from apps.jobs.sweep_selectors import SWEEP_STATES
from apps.schedules.models import Run
from fairturn.api.serializers import AmountsField, DurationField, Serializer
from fairturn.domain.fields import MAX_INTEGER
from fairturn.domain.states import State
from fairturn.domain.timing import Overlap


def _one_of(values: Any, **options: Any) -> serializers.ChoiceField:
    return serializers.ChoiceField(list(map(str, values)), **options)


class CountsSerializer(Serializer):
    def get_fields(self) -> dict[str, Any]:
        return {state.value: serializers.IntegerField() for state in State}


class SweepBriefSerializer(Serializer):
    id = serializers.CharField(source="sweep.pk", allow_null=True, help_text="Null for a dry run.")
    name = serializers.CharField(source="sweep.name")
    state = _one_of(State, help_text=f"The first of these that one of its jobs is in: {', '.join(SWEEP_STATES)}.")
    counts = CountsSerializer(help_text="Of its jobs that are still kept, by state.")


class SweepSerializer(SweepBriefSerializer):
    user = serializers.CharField(source="sweep.user.username")
    quota = serializers.CharField(source="sweep.queue.quota.name")
    size = serializers.IntegerField(source="sweep.size", help_text="How many jobs it made.")
    max_running = serializers.IntegerField(source="sweep.max_running", allow_null=True)
    parameters = serializers.ListField(source="sweep.parameters", child=serializers.CharField())
    entrypoint = serializers.CharField(source="sweep.entrypoint", allow_blank=True)
    warnings = serializers.ListField(source="sweep.warnings", child=serializers.CharField())
    submitted_at = serializers.DateTimeField(source="sweep.submitted_at")
    ended_at = serializers.DateTimeField(source="sweep.ended_at", allow_null=True)


class SweepChangeSerializer(Serializer):
    priority = serializers.IntegerField(required=False, min_value=-MAX_INTEGER, max_value=MAX_INTEGER)
    max_running = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=MAX_INTEGER, help_text="Null lifts the cap."
    )


class SweepJobSerializer(Serializer):
    id = serializers.CharField(source="job.pk")
    name = serializers.CharField(source="job.name")
    state = _one_of(State, source="job.state")
    cause = serializers.CharField(source="job.cause", allow_blank=True, help_text="Why it came to be in this state.")
    parameters = serializers.DictField(child=serializers.CharField(allow_blank=True))


class LinkSerializer(Serializer):
    name = serializers.CharField()
    job = serializers.CharField(allow_null=True, help_text="Its id. Null for a sweep, and for a dry run.")
    sweep = SweepSerializer(allow_null=True)
    state = _one_of(State)
    quota = serializers.CharField(source="like.queue.quota.name")
    demand = AmountsField(source="like.lane.demand", help_text="Of one job.")
    after = serializers.ListField(child=serializers.CharField(), help_text="The names in the file that it waits for.")
    warnings = serializers.ListField(child=serializers.CharField())
    examples = serializers.ListField(
        child=serializers.CharField(allow_blank=True), help_text="The entrypoints of its first three jobs."
    )


class ChainSerializer(Serializer):
    links = LinkSerializer(many=True, help_text="Its jobs and sweeps, each after those that it waits for.")


class JobBriefSerializer(Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    state = _one_of(State)


class RunSerializer(Serializer):
    id = serializers.CharField(source="run.pk")
    due_at = serializers.DateTimeField(source="run.due_at", allow_null=True, help_text="Null if someone asked for it.")
    at = serializers.DateTimeField(source="run.at")
    result = _one_of(Run.Result.values, source="run.result")
    message = serializers.CharField(source="run.message", allow_blank=True)
    jobs = JobBriefSerializer(many=True)
    sweeps = SweepBriefSerializer(many=True)


class ScheduleBriefSerializer(Serializer):
    id = serializers.CharField(source="schedule.pk", allow_null=True, help_text="Null for a dry run.")
    name = serializers.CharField(source="schedule.name")
    user = serializers.CharField(source="schedule.user.username")
    cron = serializers.CharField(source="schedule.cron")
    in_words = serializers.CharField(source="schedule.timing.in_words")
    time_zone = serializers.CharField(source="schedule.time_zone")
    overlap = _one_of(Overlap, source="schedule.overlap")
    paused = serializers.BooleanField(source="schedule.paused")
    next_times = serializers.ListField(
        child=serializers.DateTimeField(), help_text="The first has passed if it waits for its last run to end."
    )
    summary = serializers.CharField(source="schedule.summary", help_text="What it submits, in words.")
    quotas = serializers.ListField(source="schedule.leaves", child=serializers.CharField())
    expires_at = serializers.DateTimeField(
        source="schedule.token.expires_at", allow_null=True, help_text="With the token that saved it, if one did."
    )
    last_run = RunSerializer(allow_null=True)
    created_at = serializers.DateTimeField(source="schedule.created_at")


class ScheduleSerializer(ScheduleBriefSerializer):
    file = serializers.CharField(source="schedule.source", help_text="Its job, sweep or chain.")
    overrides = serializers.DictField(source="schedule.overrides", child=serializers.CharField())
    upload = serializers.CharField(source="schedule.upload.digest", allow_null=True, allow_blank=True)
    warnings = serializers.ListField(source="schedule.warnings", child=serializers.CharField())


class ScheduleChangeSerializer(Serializer):
    name = serializers.CharField(required=False)
    cron = serializers.CharField(required=False)
    time_zone = serializers.CharField(required=False)
    overlap = _one_of(Overlap, required=False)
    file = serializers.CharField(required=False, help_text="The text of a job, a sweep or a chain.")
    upload = serializers.CharField(required=False, allow_null=True, help_text="Null drops its code.")
    quota = serializers.CharField(required=False, allow_null=True, help_text="Null leaves it to the file.")
    priority = serializers.IntegerField(required=False, allow_null=True)
    time_limit = DurationField(required=False, allow_null=True)
    retries = serializers.IntegerField(required=False, allow_null=True, min_value=0)
