from enum import StrEnum

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from apps.accounts import sign_ons
from apps.accounts.limits import is_limited_admin
from apps.accounts.models import Department, Member, Role, ServiceAccount
from fairturn.domain.fields import MAX_INTEGER


class Kind(StrEnum):
    LOCAL = "local"
    SIGN_ON = "sign-on"
    SERVICE = "service"


def kind_of(user: User) -> Kind:
    return Kind.SERVICE if is_service_account(user) else Kind.SIGN_ON if sign_ons.of(user) else Kind.LOCAL


def memberships_of(user: User) -> QuerySet[Member]:
    return user.memberships.select_related("role", "department").order_by("department__name")


def roles_of(user: User) -> dict[int, Role]:
    """The user's role in each of their departments, by department id."""
    if is_limited_admin(user):
        role = Role(name="site admin", manager=True, max_priority=MAX_INTEGER)
        return dict.fromkeys([0, *Department.objects.values_list("pk", flat=True)], role)  # 0 stands for none
    return {role.department_id: role for role in Role.objects.filter(members__user=user)}


def manages(user: User, department_id: int | None) -> bool:
    """Site admins manage every department, and what belongs to none."""
    if user.is_superuser or is_limited_admin(user):
        return True
    return _managed_by(user).filter(department=department_id or 0).exists()


def managed_departments(user: User) -> QuerySet[Department]:
    departments = Department.objects.filter(archived=False).order_by("name")
    return departments if user.is_superuser else departments.filter(pk__in=_managed_by(user).values("department"))


def managed_service_accounts(user: User) -> QuerySet[ServiceAccount]:
    """A service account manages none, whatever its role: it could otherwise renew its own access for ever."""
    accounts = ServiceAccount.objects.select_related("user", "department").order_by("id")
    if user.is_superuser:
        return accounts
    return accounts.filter(department__in=_managed_by(user).filter(user__service_account=None).values("department"))


def is_service_account(user: User) -> bool:
    return hasattr(user, "service_account")


def is_last_admin(user: User) -> bool:
    return list(User.objects.filter(is_superuser=True, is_active=True).values_list("pk", flat=True)[:2]) == [user.pk]


def visible_members(user: User) -> QuerySet[Member]:
    """Their own memberships, and all those of the departments that they manage."""
    members = Member.objects.select_related("user", "role", "department").order_by("department__name", "user__username")
    if user.is_superuser:
        return members
    return members.filter(Q(user=user) | Q(department__in=_managed_by(user).values("department")))


def _managed_by(user: User) -> QuerySet[Member]:
    return Member.objects.filter(user=user, role__manager=True)
