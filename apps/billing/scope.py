"""Which accounts a report is of: those that the user may see, and that its filters leave."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User

from apps.accounts.limits import quota_limit
from apps.accounts.models import Department
from apps.accounts.selectors import roles_of
from apps.billing.records import Account
from apps.pools.models import Pool
from apps.queues.models import Queue
from apps.quotas.models import Quota
from apps.quotas.selectors import StoredTree
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field

FILTERS = ("department", "quota", "user", "pool")


class Scope:
    def __init__(self, user: User, query: Field) -> None:
        self.user, self.stored = user, StoredTree()
        self.filters = _read_filters(query)
        self._departments = None if user.is_superuser else set(roles_of(user))
        limit = quota_limit(user)
        self._quotas = set(Quota.objects.filter(name__in=limit).values_list("id", flat=True)) if limit else None
        self._verdicts: dict[Account, bool] = {}

    @property
    def is_limited(self) -> bool:
        """By a token that is for some quotas only."""
        return self._quotas is not None

    @property
    def sees_all(self) -> bool:
        return self._departments is None and not self.is_limited

    def __contains__(self, account: Account) -> bool:
        if (verdict := self._verdicts.get(account)) is None:
            verdict = self._verdicts[account] = (
                (self._departments is None or (account.department or 0) in self._departments)
                and (self._quotas is None or account.quota in self._quotas)
                and all(getattr(account, key) == value for key, value in self.filters.items())
            )
        return verdict


def names_of(key: str, values: Collection[Any]) -> dict[Any, str | None]:
    """For what accounts have as their department, quota, user or pool. They are the names of today."""
    if key == "pool":
        return {pool: pool or None for pool in values}
    named = {
        "department": Department.objects.values_list("id", "name"),
        "quota": Quota.objects.values_list("id", "name"),
        "user": User.objects.values_list("id", "username"),
    }
    return {None: None, **dict(named[key].filter(pk__in=[0, *filter(None, values)]))}


def _read_filters(query: Field) -> dict[str, int | str]:
    """As accounts have them. A slip in a name must not look like a bill of nothing, but nobody learns who has a login.

    Removed ones are archived, and so are still found.
    """
    filters: dict[str, int | str] = {}
    for key, kind, known, column, kept in (
        ("department", "department", Department.objects, "name", "id"),
        ("quota", "leaf quota", Queue.objects, "quota__name", "quota"),
        ("user", "", User.objects, "username", "id"),
        ("pool", "pool", Pool.objects, "name", "name"),
    ):
        if text := query[key].text():
            name = text.rpartition("/")[2] if key == "quota" else text
            filters[key] = known.filter(**{column: name}).values_list(kept, flat=True).first() or 0
            if kind and not filters[key]:
                query[key].fail(f"there is no {kind} {quoted(name)}")
    return filters
