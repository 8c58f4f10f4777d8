from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.contrib.auth.views import redirect_to_login
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from apps.accounts import tokens
from apps.accounts.models import Token
from apps.audit.admin import ReadOnly, SiteAdminsOnly

admin.site.unregister([Group, User])  # siteconfig registers users, since deactivating one reaches their jobs


def _to_the_one_login(request: HttpRequest, extra_context: object = None) -> HttpResponse:
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))


def _to_the_account_page(request: HttpRequest, extra_context: object = None) -> HttpResponse:
    return redirect("account")


# The admin's own forms for these know nothing of single sign-on, or of the limits on wrong passwords.
admin.site.login = _to_the_one_login  # type: ignore[method-assign]
admin.site.password_change = _to_the_account_page  # type: ignore[method-assign, assignment]


@admin.register(Token)
class TokenAdmin(ReadOnly, SiteAdminsOnly, admin.ModelAdmin[Token]):
    list_display = fields = ("name", "user", "may", "issued_by", "created_at", "expires_at", "revoked_at")
    list_select_related = ["user", "issued_by"]
    search_fields = ["name", "user__username"]
    actions = ["revoke"]

    def may(self, token: Token) -> str:
        return token.rights

    @admin.action(description="Revoke selected tokens")
    def revoke(self, request: HttpRequest, selected: QuerySet[Token]) -> None:
        assert isinstance(request.user, User)
        for token in selected.filter(revoked_at=None, expires_at__gt=timezone.now()):
            tokens.revoke(actor=request.user, token_id=token.pk)
