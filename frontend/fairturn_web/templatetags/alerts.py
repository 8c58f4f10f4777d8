from django import template

from apps.scheduler.alerts import alerts_for

register = template.Library()
register.inclusion_tag("fairturn/alerts.html", name="site_alerts")(alerts_for)
