"""Giving someone whom the identity provider vouches for an account, and the roles of their groups."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from apps.accounts import memberships, sessions, sign_ons, tokens
from apps.accounts.claims import Person
from apps.accounts.models import Role, SignOn
from apps.accounts.services import may_use_a_password
from apps.audit import services as audit
from apps.quotas.models import SiteSettings
from apps.siteconfig.service_accounts import OF_KUBECTL
from apps.siteconfig.users import get_user
from fairturn.domain.errors import Conflict, Forbidden
from fairturn.environment import Provider


@transaction.atomic
def admit(provider: Provider, person: Person) -> User:
    """An account is known by issuer and subject alone, so it keeps its name if the provider changes theirs."""
    SiteSettings.load(lock=True)
    roles = list(Role.objects.all())
    sign_on = SignOn.objects.select_related("user").filter(issuer=provider.issuer, subject=person.subject).first()
    if sign_on is None:
        user = _waiting_account(provider, person) or _new_account(person, roles)
        sign_on = SignOn(user=user, issuer=provider.issuer, subject=person.subject)
        audit.record(actor=None, action="sign_on.link", subject=user.username, detail=str(sign_on))
    user = sign_on.user
    if not user.is_active:
        raise Forbidden(f"the account {user.username} has been deactivated")
    sign_on.groups, sign_on.gives_email, sign_on.confirmed_at = (
        sorted(person.groups),
        bool(person.email),
        timezone.now(),
    )
    sign_on.save()
    if person.email:
        user.email = person.email
        user.save(update_fields=["email"])
    sign_ons.follow_admin_group(sign_on)
    memberships.derive(roles, user)
    return user


@transaction.atomic
def forget(*, actor: User, username: str) -> None:
    """Unties an account from the provider, with all that rested on its word. It can then be tied anew."""
    SiteSettings.load(lock=True)
    user = get_user(actor, username)
    sign_on = sign_ons.of(user)
    if sign_on is None:
        raise Conflict(f"{username} does not use single sign-on")
    if user == actor:
        raise Conflict("you would have no way to sign in; ask another site admin")
    sign_on.groups = []
    sign_ons.follow_admin_group(sign_on)
    audit.record(actor=actor, action="sign_on.forget", subject=username, detail=str(sign_on))
    sign_on.delete()
    user.set_unusable_password()
    user.save(update_fields=["password"])
    memberships.derive(Role.objects.all(), user)
    tokens.revoke_all_of(user)
    sessions.end_all_of(user)


def drop_lapsed_rights() -> None:
    """Logins and tokens stop by themselves when the provider's word runs out; this stops what needs neither."""
    for sign_on in SignOn.objects.filter(made_admin=True).select_related("user"):
        sign_ons.follow_admin_group(sign_on)
    with_roles = SignOn.objects.filter(user__memberships__from_sign_on=True).only("issuer", "confirmed_at")
    if not all(map(sign_ons.holds, with_roles)):
        with transaction.atomic():
            SiteSettings.load(lock=True)
            memberships.derive(Role.objects.all())


def _waiting_account(provider: Provider, person: Person) -> User | None:
    """The account of that name, if nobody has any way into it: such as one that the site file made."""
    namesakes = list(User.objects.filter(username__iexact=person.username))
    if not namesakes and not person.username.startswith(OF_KUBECTL):
        return None
    user = next((each for each in namesakes if each.username == person.username), None)
    if user and person.is_exact_name and not provider.new_accounts_only and _is_nobodys(user):
        return user
    raise Forbidden(f"the name {person.username} belongs to another account here; ask a site admin")


def _is_nobodys(user: User) -> bool:
    is_special = user.is_superuser or user.username.startswith(OF_KUBECTL) or not may_use_a_password(user)
    return not (is_special or user.has_usable_password() or tokens.valid().filter(user=user).exists())


def _new_account(person: Person, roles: list[Role]) -> User:
    if not (sign_ons.is_in_admin_group(set(person.groups)) or any(person.groups & {*role.groups} for role in roles)):
        raise Forbidden(f"none of the groups of {person.username} gives a role here; ask a site admin")
    return User.objects.create(username=person.username, password=make_password(None))
