from django.urls import path, re_path

from apps.jobs.control import ACTIONS
from fairturn.api import (
    accounts,
    audit,
    catalogue,
    config,
    events,
    history,
    jobs,
    members,
    notifications,
    ordering,
    problems,
    queues,
    repeats,
    schedules,
    schema,
    site,
    sizing,
    sweeps,
    templates,
    tokens,
    usage,
    waiting,
)

_ROUTES = [
    *ordering.URLS,
    path("jobs/", jobs.Jobs.as_view()),
    path("jobs/<str:job_id>/", jobs.JobDetail.as_view()),
    *(path(f"jobs/<str:job_id>/{verb}/", jobs.JobAction.as_view(verb=verb)) for verb in ACTIONS),
    path("jobs/<str:job_id>/logs/", jobs.JobLog.as_view()),
    path("jobs/<str:job_id>/pods/", jobs.JobPods.as_view()),
    path("uploads/", jobs.Uploads.as_view()),
    path("queues/", queues.Queues.as_view()),
    path("queues/<str:name>/pause/", queues.Pause.as_view()),
    path("queues/<str:name>/drain/", queues.Drain.as_view()),
    path("queues/<str:name>/resume/", queues.Resume.as_view()),
    path("members/", members.Members.as_view()),
    path("members/<str:user>/", members.MemberDetail.as_view()),
    path("quotas/", site.Quotas.as_view()),
    path("pools/", site.Pools.as_view()),
    path("status/", site.Status.as_view()),
    path("config/", config.Config.as_view()),
    path("tokens/", tokens.Tokens.as_view()),
    path("tokens/<str:token_id>/", tokens.TokenDetail.as_view()),
    path("audit/", audit.Records.as_view()),
    *templates.URLS,
    *history.URLS,
    *accounts.URLS,
    *sweeps.URLS,
    *schedules.URLS,
    *events.URLS,
    *waiting.URLS,
    *notifications.URLS,
    *catalogue.URLS,
    *sizing.URLS,
    *usage.URLS,
]
for _route in _ROUTES:
    _route.callback = repeats.repeatable(_route.callback)

urlpatterns = [
    *_ROUTES,
    path("schema/", schema.Schema.as_view()),
    re_path("", problems.no_such_route),
]
