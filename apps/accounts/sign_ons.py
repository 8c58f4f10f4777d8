"""How long the identity provider's word about someone holds."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import SignOn
from apps.audit import services as audit


def of(user: User) -> SignOn | None:
    return getattr(user, "sign_on", None)


def holds_until(sign_on: SignOn) -> datetime:
    """The word of a provider that is no longer the site's does not hold at all."""
    provider = settings.FAIRTURN_OIDC
    is_ours = provider and provider.issuer == sign_on.issuer
    return sign_on.confirmed_at + timedelta(seconds=provider.trust_seconds if provider and is_ours else 0)


def holds(sign_on: SignOn) -> bool:
    return timezone.now() < holds_until(sign_on)


def groups_of(sign_on: SignOn) -> set[str]:
    return set(sign_on.groups) if holds(sign_on) else set()


def is_in_admin_group(groups: set[str]) -> bool:
    return bool(settings.FAIRTURN_OIDC and settings.FAIRTURN_OIDC.admin_group in groups - {""})


def may_act(user: User) -> bool:
    """Asked at every request, which is also when a change of the admin group takes effect."""
    sign_on = of(user)
    if sign_on is None:
        return user.is_active
    follow_admin_group(sign_on)
    return user.is_active and holds(sign_on)


def follow_admin_group(sign_on: SignOn) -> None:
    """Someone who was made a site admin by hand stays one."""
    user, wanted = sign_on.user, is_in_admin_group(groups_of(sign_on))
    if (wanted and not user.is_superuser) or (sign_on.made_admin and not wanted):
        sign_on.made_admin = user.is_superuser = user.is_staff = wanted
        with transaction.atomic():
            user.save(update_fields=["is_superuser", "is_staff"])
            SignOn.objects.filter(pk=sign_on.pk).update(made_admin=wanted)
            action = "admin.grant" if wanted else "admin.withdraw"
            audit.record(actor=None, action=action, subject=user.username, detail="by the admin group")
