import random

import hypothesis
import pytest
from django.core.handlers.wsgi import WSGIHandler

from support.fuzzing import BODIES, QUERIES, SeededSite, one_connection, undone

EXAMPLES = 3
CHECKS = (
    *("not_a_server_error", "status_code_conformance", "content_type_conformance"),
    *("response_headers_conformance", "response_schema_conformance"),
)
# They need a webhook host, samples of a job's use, and an identity provider.
NEVER_ACCEPTED = {"notifications_subscriptions_create", "jobs_resubmit", "users_sign_on_delete"}


class Caller:
    def __init__(self, seeded, checks):
        self.seeded, self.checks, self.accepted, self.random = seeded, checks, set(), random.Random(0)

    def send(self, case, user):
        with undone():
            headers = {"Authorization": f"Bearer {self.seeded.tokens[user]}"}
            response = case.call_and_validate(headers=headers, checks=self.checks)
        if response.status_code < 300:
            self.accepted.add(case.operation.definition.raw["operationId"])

    def send_plain_requests(self, operation, name, step):
        """With each seeded thing in turn, until one is accepted."""
        parts = {"query": QUERIES.get(name, {})}
        if name in BODIES:
            parts |= {"body": BODIES[name], "media_type": operation.body[0].media_type}
        for value in self.seeded.values[step] or [None]:
            if name not in self.accepted:
                self.send(operation.Case(path_parameters={step: value} if step else {}, **parts), "admin")

    def send_random_requests(self, strategy, step):
        @hypothesis.settings(
            max_examples=EXAMPLES, phases=["generate"], suppress_health_check=list(hypothesis.HealthCheck)
        )
        @hypothesis.given(strategy)
        def run(case):
            if step and self.random.random() < 0.8:
                case.path_parameters = {step: self.random.choice(self.seeded.values[step])}
            self.send(case, self.random.choice(list(self.seeded.tokens)))

        run()


@pytest.mark.django_db
def test_the_schema_is_valid_and_every_operation_keeps_to_it(site):
    import schemathesis

    caller = Caller(SeededSite(site), [getattr(schemathesis.checks, name) for name in CHECKS])
    with one_connection():
        schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", WSGIHandler())
        schema.validate()
        operations = {each.ok().definition.raw["operationId"]: each.ok() for each in schema.get_all_operations()}
        for name, operation in operations.items():
            step = next((each.name for each in operation.path_parameters), None)
            caller.send_plain_requests(operation, name, step)
            caller.send_random_requests(operation.as_strategy(), step)
    assert operations.keys() - caller.accepted == NEVER_ACCEPTED
