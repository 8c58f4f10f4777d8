from django.urls import path
from django.views.generic import TemplateView

URLS = [path("account/notifications/", TemplateView.as_view(template_name="fairturn/base.html"), name="notifications")]
