from django.contrib.admin.apps import AdminConfig


class FairturnAdminConfig(AdminConfig):
    default_site = "apps.siteconfig.admin_site.FairturnAdminSite"
