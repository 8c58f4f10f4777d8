import pytest
from django.contrib.auth.models import User

from apps.jobs import control
from apps.jobs.models import Job
from apps.siteconfig import services
from fairturn.domain.errors import Conflict
from fairturn.domain.fields import read_documents
from fairturn.server import demo

pytestmark = pytest.mark.django_db


def start():
    demo.load()
    script = demo.Script()
    script.advance()
    script.advance()


def test_starting_the_demo_again_duplicates_and_resets_nothing():
    admin = User.objects.create_superuser("admin")
    start()
    assert Job.objects.count() == 3
    for job in Job.objects.all():
        control.cancel(actor=admin, job_id=job.pk)
    services.apply(actor=admin, documents=read_documents("queues: {}", []))
    before = services.export(actor=admin)
    start()
    start()
    assert (Job.objects.count(), services.export(actor=admin)) == (5, before)


def test_the_demo_does_not_replace_a_homes_own_configuration(site):
    with pytest.raises(Conflict, match="use another --home"):
        demo.load()
