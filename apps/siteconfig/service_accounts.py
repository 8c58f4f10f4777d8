"""A department's accounts for pipelines. They have a role and tokens, and never a login."""

import re

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.text import slugify

from apps.accounts import memberships
from apps.accounts.models import Department, Role, ServiceAccount
from apps.accounts.selectors import is_service_account, managed_departments, managed_service_accounts
from apps.audit import services as audit
from apps.quotas.models import SiteSettings
from fairturn.domain.errors import Conflict, Forbidden, NotFound, quoted
from fairturn.domain.fields import Field

OF_KUBECTL = "service-account@"
"""How the names begin of the users who own RayJobs that came by kubectl."""

NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")


@transaction.atomic
def create(*, actor: User, request: Field) -> ServiceAccount:
    """From `name`, `role` and `department`. One that was deactivated comes back, without its tokens."""
    SiteSettings.load(lock=True)
    department = _department(actor, request["department"])
    name = request["name"].matching(NAME, "at most 40 small letters, digits and dashes")
    role = _role(department, request["role"])
    username = f"{name}@{slugify(department.name, allow_unicode=True) or department.pk}"
    account = department.service_accounts.filter(user__username=username, user__is_active=False).first()
    if account is None:
        if username.startswith(OF_KUBECTL) or User.objects.filter(username__iexact=username).exists():
            raise Conflict(f"the name {username} is taken", field="name")
        user = User.objects.create(username=username, password=make_password(None))
        account = ServiceAccount(user=user, department=department)
    account.user.is_active = True
    account.user.save(update_fields=["is_active"])
    return _give(actor, account, role, "service_account.create")


@transaction.atomic
def set_role(*, actor: User, username: str, role: Field) -> ServiceAccount:
    SiteSettings.load(lock=True)
    account = get(actor, username)
    return _give(actor, account, _role(account.department, role), "service_account.role")


def get(actor: User, username: str) -> ServiceAccount:
    account = managed_service_accounts(actor).filter(user__username=username if username.isprintable() else "").first()
    if account is None:
        raise NotFound(f"you manage no service account {quoted(username)}")
    return account


def _give(actor: User, account: ServiceAccount, role: Role, action: str) -> ServiceAccount:
    account.role_name = role.name
    account.save()
    audit.record(actor=actor, action=action, subject=str(account), detail=str(role))
    memberships.derive(Role.objects.all(), account.user)
    return account


def _department(actor: User, field: Field) -> Department:
    managed = {} if is_service_account(actor) else {each.name: each for each in managed_departments(actor)}
    if not field and len(managed) > 1:
        field.fail(f"is required; you manage {', '.join(managed)}")
    if department := managed.get(field.text(next(iter(managed), ""))):
        return department
    if actor.is_superuser:
        field.fail(f"there is no department {quoted(field.text())}")
    raise Forbidden("only the people who manage a department may make its service accounts", field=field.path)


def _role(department: Department, field: Field) -> Role:
    roles = {role.name: role for role in department.roles.order_by("name")}
    if field.required().text() not in roles:
        field.fail(f"{department} has no role {quoted(field.text())}; it has {', '.join(roles) or 'none'}")
    return roles[field.text()]
