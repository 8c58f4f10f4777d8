from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from apps.accounts import tokens
from apps.accounts.models import Token
from apps.audit.admin import ReadOnly, SiteAdminsOnly

admin.site.unregister([Group, User])  # siteconfig registers users, since deactivating one reaches their jobs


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
