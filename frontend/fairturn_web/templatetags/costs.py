from dataclasses import asdict

from django import template

from apps.billing.amounts import Use
from apps.billing.documents import use_data
from apps.billing.estimates import CostEstimate
from apps.jobs.models import Attempt
from fairturn.domain.cost_phrases import describe_cost, describe_estimate, describe_hours

register = template.Library()


@register.simple_tag
def job_use(attempts: list[Attempt]) -> dict[str, str]:
    use = use_data(Use.of(attempts))
    return {"hours": describe_hours(use["hours"]), "cost": describe_cost(use)}


@register.filter
def would_cost(estimate: CostEstimate) -> str:
    return describe_estimate(asdict(estimate))
