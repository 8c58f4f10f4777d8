"""Configuration in the Django admin. No form saves its row: each edits the site file, which is then applied."""

from apps.siteconfig.admin import catalogue, departments, pools, queues, quotas, settings, users

__all__ = ["catalogue", "departments", "pools", "queues", "quotas", "settings", "users"]
