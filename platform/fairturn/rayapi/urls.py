from django.urls import re_path

from fairturn.rayapi import views

_API = r"^(?:(?P<quota>.+?)/)??api"
_JOB = rf"{_API}/jobs/(?P<ray_id>[^/]+)"

urlpatterns = [
    re_path(rf"{_API}/jobs/$", views.Jobs.as_view()),
    re_path(rf"{_JOB}$", views.JobDetail.as_view()),
    re_path(rf"{_JOB}/stop$", views.Stop.as_view()),
    re_path(rf"{_JOB}/logs$", views.Logs.as_view()),
    re_path(rf"{_JOB}/logs/tail$", views.Tail.as_view()),
    re_path(rf"{_API}/packages/gcs/(?P<name>[^/]+)$", views.Package.as_view()),
    re_path(rf"{_API}/version$", views.Version.as_view()),
    re_path("", views.no_such_route),
]
