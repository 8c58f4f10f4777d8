from django.contrib.auth.views import LogoutView
from django.urls import path

from fairturn_web.views import jobs, login, logs, members, queues, quotas, sizing, submit, usage

urlpatterns = [
    path("", jobs.job_list, name="jobs"),
    path("login/", login.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("submit/", submit.submit, name="submit"),
    path("jobs/<int:job_id>/", jobs.job_detail, name="job"),
    path("jobs/<int:job_id>/act/", jobs.act, name="job-act"),
    path("jobs/<int:job_id>/log/", logs.more, name="job-log"),
    path("jobs/<int:job_id>/log/<int:number>.txt", logs.whole, name="job-log-whole"),
    path("queues/", queues.queues, name="queues"),
    path("queues/act/", queues.act, name="queue-act"),
    path("members/", members.members, name="members"),
    path("quotas/", quotas.quotas, name="quotas"),
    *sizing.URLS,
    *usage.URLS,
]
