from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from apps.audit.models import AuditRecord


class ReadOnly:
    """For admin pages of rows that only services may write."""

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


class SiteAdminsOnly:
    """Django's per-model permissions know nothing of departments, so they grant nothing here."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


@admin.register(AuditRecord)
class AuditRecordAdmin(ReadOnly, SiteAdminsOnly, admin.ModelAdmin[AuditRecord]):
    list_display = ["at", "actor", "action", "subject"]
    list_filter = ["action"]
    search_fields = ["actor", "subject"]
    fields = ["at", "actor", "action", "subject", "change"]

    @admin.display
    def change(self, record: AuditRecord) -> str:
        return format_html('<pre tabindex="0">{}</pre>', record.detail)
