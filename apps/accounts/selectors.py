from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from apps.accounts.models import Member, Role


def roles_of(user: User) -> dict[int, Role]:
    """The user's role in each of their departments, by department id."""
    return {role.department_id: role for role in Role.objects.filter(members__user=user)}


def manages(user: User, department_id: int | None) -> bool:
    """Site admins manage every department, and what belongs to none."""
    return user.is_superuser or _managed_by(user).filter(department=department_id or 0).exists()


def visible_members(user: User) -> QuerySet[Member]:
    """Their own memberships, and all those of the departments that they manage."""
    members = Member.objects.select_related("user", "role", "department").order_by("department__name", "user__username")
    if user.is_superuser:
        return members
    return members.filter(Q(user=user) | Q(department__in=_managed_by(user).values("department")))


def _managed_by(user: User) -> QuerySet[Member]:
    return Member.objects.filter(user=user, role__manager=True)
