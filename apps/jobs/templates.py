"""A department's saved templates."""

from django.contrib.auth.models import User

from apps.accounts.models import Member
from apps.jobs.models import Template
from fairturn.domain.errors import InvalidInput, quoted
from fairturn.domain.fields import read_documents
from fairturn.domain.jobfile import read_job
from fairturn.domain.jobspec import JobSpec


def spec_of(*, actor: User, department_id: int | None, name: str) -> JobSpec:
    own = Template.objects.filter(department=department_id or 0)
    if not actor.is_superuser:
        own = own.filter(department__in=Member.objects.filter(user=actor).values("department"))
    template = own.filter(name=name).first()
    if template is None:
        raise InvalidInput(f"there is no template {quoted(name)}", field="template")
    return read_job(read_documents(template.source, []))
