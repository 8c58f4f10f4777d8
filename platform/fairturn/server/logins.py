"""The accounts, passwords and token that Fairturn makes for whoever starts it."""

import itertools
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from apps.accounts import failed_logins, tokens
from apps.accounts.services import ensure_admin, generate_password, may_use_a_password
from fairturn import environment
from fairturn.client import CLIENT_FILE
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_data
from fairturn.domain.site.departments import read_user_name
from fairturn.home import Home

_LOGINS_FILE = "logins.json"
_PASSWORD = "FAIRTURN_ADMIN_PASSWORD"


def create_admin(name: str, *, reset_password: bool) -> tuple[str | None, str]:
    """The password, if a new one was set, and a new token."""
    admin = ensure_admin(read_user_name(read_data(name)))
    password = None
    if reset_password or not admin.has_usable_password():
        password = generate_password(admin)
        admin.save(update_fields=["password"])
        failed_logins.forgive(admin.username)
    return password, tokens.issue(actor=admin, name="fairturn create-admin")[1]


@transaction.atomic
def create_first_admin(name: str) -> bool:
    """False if there is an admin already: an upgrade must not undo a changed password or a closed account."""
    if User.objects.filter(is_superuser=True).exists():
        return False
    password = environment.text(_PASSWORD)
    if not password:
        raise InvalidInput("must be set, to the first admin's password", field=_PASSWORD)
    try:
        validate_password(password)
    except ValidationError as error:
        raise InvalidInput(" ".join(error.messages), field=_PASSWORD) from None
    admin = ensure_admin(read_user_name(read_data(name)))
    admin.set_password(password)
    admin.save(update_fields=["password"])
    return True


def home_admin() -> User:
    """The first active site admin who can have a password; a new home gets one."""
    admins = User.objects.filter(is_superuser=True, is_active=True, sign_on=None).order_by("id")
    if admin := admins.first():
        return admin
    taken = set(User.objects.filter(username__startswith="admin").values_list("username", flat=True))
    names = itertools.chain(["admin"], (f"admin-{number}" for number in itertools.count(2)))
    return ensure_admin(next(name for name in names if name not in taken))


def passwords(home: Home, users: Sequence[User]) -> dict[str, str | None]:
    """Generated passwords are kept in the home, so that each start can print them. A changed one gives None."""
    known = home.read_json(_LOGINS_FILE)
    new = [user for user in users if not user.has_usable_password() and may_use_a_password(user)]
    with ThreadPoolExecutor() as pool:  # each hash takes a good part of a second
        for user, password in zip(new, pool.map(generate_password, new), strict=True):
            known[user.username] = {"password": password, "hash": user.password}
    home.write(_LOGINS_FILE, json.dumps(known, indent=2))
    User.objects.bulk_update(new, ["password"])
    notes = {user: known.get(user.username, {}) for user in users}
    return {
        user.username: note["password"] if note.get("hash") == user.password else None for user, note in notes.items()
    }


def write_client_file(home: Home, url: str, admin: User) -> None:
    secret = str(home.read_json(CLIENT_FILE).get("token", ""))
    token = tokens.find(secret)
    if token is None or token.user != admin:
        secret = tokens.issue(actor=admin, name="fairturn up")[1]
    home.write(CLIENT_FILE, json.dumps({"url": url, "token": secret}, indent=2) + "\n")
