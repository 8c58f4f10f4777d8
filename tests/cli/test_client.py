"""The Python client against the real server, through a proxy that fails on request."""

import subprocess
import sys
import types
import typing

import pytest
from drf_spectacular.generators import SchemaGenerator

from apps.jobs import logs
from apps.jobs.models import Job, Upload
from fairturn.backends.base import LogPiece
from fairturn.client import ApiError, Client, Unreachable, answers
from fairturn.loopback import HOST, free_ports
from support.paths import EXAMPLES
from support.site import attempt_of, end, token_for

pytestmark = pytest.mark.django_db(transaction=True)

SPEC = {"entrypoint": "true", "resources": {"cpu": 1}, "time_limit": "1h"}
ROUTES = {
    ("get", "jobs/{}/"): answers.Job,
    ("get", "jobs/{}/wait/"): answers.Job,
    ("get", "events/"): list[answers.Event],
    ("get", "sweeps/{}/"): answers.Sweep,
    ("get", "sweeps/{}/jobs/"): list[answers.SweepJob],
    ("post", "chains/"): answers.Chain,
    ("get", "schedules/"): list[answers.ScheduleBrief],
    ("get", "schedules/{}/"): answers.Schedule,
    ("post", "schedules/{}/runs/"): answers.Run,
    ("get", "templates/{}/"): answers.Template,
    ("post", "tokens/"): answers.NewToken,
    ("get", "me/"): answers.Me,
}
SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses between tries, on a clock that only they move."""
    taken = []
    monkeypatch.setattr("fairturn.client.retries.sleep", taken.append)
    monkeypatch.setattr("fairturn.client.retries.monotonic", lambda: 1 + sum(taken))
    return taken


def lose_the_answer(relay):
    relay.forward()


def answer(status, headers=()):
    return lambda relay: relay.answer(status, headers)


def test_the_types_agree_with_the_schema():
    document = SchemaGenerator().get_schema(public=True)
    paths = {
        "/".join("{}" if "{" in step else step for step in path.removeprefix("/api/v1/").split("/")): operations
        for path, operations in document["paths"].items()
    }

    def plain(schema):
        """Without references and alternatives, and whether it may be null."""
        if "$ref" in schema:
            return plain(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        if parts := [plain(each) for key in ("allOf", "oneOf", "anyOf") for each in schema.get(key, ())]:
            [real] = [part for part, _ in parts if part.get("type")]
            return real, schema.get("nullable", False) or any(nullable for _, nullable in parts)
        kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type", "null")]
        kind = next((each for each in kinds if each != "null"), None)
        return schema | {"type": kind}, schema.get("nullable", False) or "null" in kinds

    def check(hint, schema, where):
        schema, nullable = plain(schema)
        is_optional = typing.get_origin(hint) in (typing.Union, types.UnionType)
        assert is_optional == nullable or where.endswith(".id"), where  # null only for a dry run
        hint = typing.get_args(hint)[0] if is_optional else hint
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if typing.is_typeddict(hint):
            fields = typing.get_type_hints(hint)
            assert fields.keys() == schema["properties"].keys(), where
            for name, each in fields.items():
                check(each, schema["properties"][name], f"{where}.{name}")
        elif origin is typing.Literal:
            assert set(arguments) == set(schema["enum"]) - {None}, where
        elif origin:
            check(arguments[-1], schema["items" if origin is list else "additionalProperties"], f"{where}[]")
        else:
            assert SCALARS[hint] == schema["type"], where

    for (method, route), hint in ROUTES.items():
        responses = paths[route][method]["responses"]
        schema = responses[min(responses)]["content"]["application/json"]["schema"]
        check(hint, plain(schema)[0]["properties"]["results"] if typing.get_origin(hint) else schema, route)


def test_it_loads_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import fairturn.client, fairturn.client.packing;"
        "print({name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'fairturn'}\n"


def test_a_request_is_repeated_only_when_that_is_safe(site, proxy, pauses):
    told = []
    client = Client(proxy.url, token_for(site.engineer), on_retry=told.append)
    proxy.faults = [lose_the_answer, answer(502), answer(503), answer(429, {"Retry-After": "7"})]
    job = client.submit(SPEC)
    assert job["id"] == str(Job.objects.get().pk)
    assert (len(proxy.seen), len({each.headers["Idempotency-Key"] for each in proxy.seen}), len(told)) == (5, 1, 1)
    assert max(pauses[:3]) < 1 < 7 <= pauses[3] < 9

    proxy.faults = [answer(429), lose_the_answer]
    with pytest.raises(Unreachable):
        client.extend(job["id"], "+1h")
    assert client.job(job["id"])["time_limit"] == 7200

    proxy.faults = [lose_the_answer]
    assert client.cancel(job["id"])["state"] == "cancelled"
    for fault, message in ((answer(500), "500"), (answer(429, {"Retry-After": "301"}), "429")):
        proxy.faults = [fault]
        with pytest.raises(Unreachable, match=message):
            client.submit(SPEC)
    with pytest.raises(ApiError, match="there is no job") as refusal:
        client.job("0")
    assert (refusal.value.status, Job.objects.count()) == (404, 1)

    for patience, expected in ((None, 5), (40, 40)):
        pauses.clear()
        with pytest.raises(Unreachable, match="cannot reach"):
            Client(f"http://{HOST}:{free_ports(1)[0]}", "t", patience=patience).submit(SPEC)
        assert sum(pauses) == pytest.approx(expected)


def test_pages_events_and_logs_are_followed_without_gap_or_repeat(site, proxy, pauses):
    def break_off(relay):
        status, headers, body = relay.forward()
        relay.answer(status, headers, body[:4])

    client, running = Client(proxy.url, token_for(site.intern)), site.running(site.intern, cpu=1)
    others = [client.submit(SPEC, working_dir=EXAMPLES / "demo")["id"] for _ in range(2)]
    assert Upload.objects.count() == 1
    assert [job["id"] for job in client.jobs(limit=1, state=["queued", "held"])] == others[::-1]
    with pytest.raises(TimeoutError):
        client.wait(others[0], timeout=0)

    submitted = list(client.events(kind="submitted", limit=1))
    assert [event["job"] for event in submitted] == [str(running.pk), *others]
    feed = client.events(cursor=submitted[1]["id"], follow=True)
    assert next(feed) == submitted[2]
    client.cancel(others[0])
    proxy.faults = [lose_the_answer, answer(404)]
    assert (next(feed)["kind"], "wait=30" in proxy.seen[-1].path) == ("cancelled", True)

    def write_more_and_end(job):
        if job["state"] == "running":
            logs.append(attempt_of(running), LogPiece(b"the end\n"))
            end(running)

    logs.append(attempt_of(running), LogPiece(b"first line\n"))
    proxy.faults = [None, break_off, answer(503)]
    pieces = list(client.follow_log(str(running.pk), on_status=write_more_and_end))
    assert pieces == [(1, 0, b"firs"), (1, 4, b"t line\n"), (1, 11, b"the end\n")]
    assert client.wait(str(running.pk))["state"] == "succeeded"
