import secrets

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from apps.accounts import failed_logins, sign_ons
from apps.accounts.selectors import Kind, kind_of
from apps.audit import services as audit
from fairturn.domain.errors import Conflict, InvalidInput, quoted


def ensure_user(username: str) -> User:
    """A missing user is created with no password: they can be given a token, or a password in the admin."""
    return User.objects.get_or_create(username=username, defaults={"password": make_password(None)})[0]


@transaction.atomic
def ensure_admin(username: str) -> User:
    user = User.objects.filter(username=username).first()
    if user is None:
        user = User.objects.create_superuser(username)
        audit.record(actor=None, action="admin.create", subject=username)
    elif not (user.is_superuser and user.is_active):
        raise Conflict(f"the user {username} exists and is not an active site admin; choose another name")
    elif sign_ons.of(user):
        raise Conflict(f"the user {username} uses single sign-on, and so has no password; choose another name")
    return user


def generate_password(user: User) -> str:
    """Sets it on the object only, so that the caller can note it down before it is saved."""
    password = secrets.token_hex(8)
    user.set_password(password)
    return password


def may_use_a_password(user: User) -> bool:
    """Someone who signs on may not, or the provider could not shut them out."""
    return kind_of(user) == Kind.LOCAL


def change_password(*, actor: User, current: str, new: str) -> None:
    """Ends every login of theirs that is not then renewed. Call it outside a transaction, so that failures count."""
    if not (may_use_a_password(actor) and actor.has_usable_password()):
        raise Conflict("this account has no password to change")
    attempt = failed_logins.begin(actor.username, failed_logins.SIGNED_IN)
    if not actor.check_password(current):
        raise InvalidInput("that is not your present password", field="current_password")
    failed_logins.succeed(attempt)
    try:
        validate_password(new, actor)
    except ValidationError as error:
        raise InvalidInput(" ".join(error.messages), field="new_password") from None
    actor.set_password(new)
    with transaction.atomic():
        actor.save(update_fields=["password"])
        audit.record(actor=actor, action="user.password", subject=actor.username)


@transaction.atomic
def set_email(*, actor: User, email: str) -> None:
    """An empty address clears it."""
    if (sign_on := sign_ons.of(actor)) and sign_on.gives_email:
        raise Conflict("your address comes from single sign-on; change it there", field="email")
    if email and not is_email(email):
        raise InvalidInput(f"{quoted(email)} is not an e-mail address", field="email")
    if email != actor.email:
        actor.email = email
        actor.save(update_fields=["email"])
        audit.record(actor=actor, action="user.email", subject=actor.username, detail=email)


def is_email(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return len(text) <= 254 and text.isprintable()
