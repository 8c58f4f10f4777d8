import pytest
from django.test import Client
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from jsonschema import Draft202012Validator

from fairturn.api import file_schemas, schema
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_data, read_documents
from fairturn.domain.jobfile import read_parts
from support.paths import EXAMPLES


def test_the_schema_is_complete_and_generated_without_a_warning(capsys):
    document = SchemaGenerator().get_schema(public=True)
    assert (bool(GENERATOR_STATS), capsys.readouterr().err) == (False, "")
    operations = [(method, each) for methods in document["paths"].values() for method, each in methods.items()]
    assert len({each["operationId"] for _, each in operations}) == len(operations)
    for method, each in operations:
        assert (len(each["tags"]), bool(each["description"])) == (1, True), each["operationId"]
        assert ("Idempotency-Key" in str(each.get("parameters"))) == (method == "post")
        assert {"401", "403", "429"} <= each["responses"].keys() or each["operationId"] == "schema_retrieve"
    open_objects = {name for name, each in document["components"]["schemas"].items() if each["additionalProperties"]}
    assert open_objects == {"RayJob", "Resources", "RuntimeEnv", "SiteFile"}


@pytest.mark.parametrize(
    ("name", "around"),
    [
        ("SweepSpec", lambda part: part),
        ("Head", lambda part: {"head": part}),
        ("WorkerGroup", lambda part: {"workers": [part]}),
        ("Mount", lambda part: {"volumes": [part]}),
        ("SweepParameters", lambda part: {"sweep": part}),
        ("Range", lambda part: {"sweep": {"grid": {"seed": part}}}),
    ],
)
def test_a_job_spec_has_the_keys_that_its_reader_knows(name, around):
    with pytest.raises(InvalidInput, match="known: ") as refusal:
        read_parts([read_data({"entrypoint": "true"} | around({"?": 1}))])
    assert str(refusal.value).partition("known: ")[2].split(", ") == sorted(file_schemas.COMPONENTS[name]["properties"])


def test_the_examples_are_valid_bodies():
    def is_valid(shape, body):
        return Draft202012Validator(shape | {"components": schema.document()["components"]}).is_valid(body)

    def read(name):
        return [each.data() for each in read_documents((EXAMPLES / f"{name}.yaml").read_text(), [])]

    assert all(is_valid(file_schemas.JOB_FILE, read(name)[0]) for name in ("job", "rayjob"))
    assert is_valid(file_schemas.SWEEP_FILE, *read("sweep"))
    assert is_valid(file_schemas.SCHEDULE_FILE, *read("schedule"))
    assert is_valid(file_schemas.CHAIN_FILE, {"jobs": read("chain")})
    assert not is_valid(file_schemas.JOB_FILE, *read("sweep"))


def test_the_reference_page_shows_everything_with_no_login_and_no_query(monkeypatch):
    document = schema.document()
    monkeypatch.delattr(SchemaGenerator, "get_schema")  # it is made only once
    page = Client().get("/api/v1/docs/").text
    names = [each["operationId"] for methods in document["paths"].values() for each in methods.values()]
    names += [f"object-{name}" for name in document["components"]["schemas"]]
    assert [name for name in names if f'<details id="{name}">' not in page] == []
    assert 'list of <a href="#object-Attempt">Attempt</a>' in page
