import itertools
import json
import subprocess
from datetime import UTC, datetime

import pytest

from fairturn.domain import timing
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_documents
from fairturn.domain.jobfile import read_job, read_jobs
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.placeholders import Command
from fairturn.domain.sweeps import stored_specs
from support.groups import links_of
from support.paths import EXAMPLES

RAYJOB = """\
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: "tune-{{x}}", annotations: {fairturn.io/after: AFTER}}
spec:
  entrypoint: python tune.py {{x}}
  runtimeEnvYAML: "{env_vars: {OUT: 'runs/{{x}}'}}"
  clusterSelector: {ray.io/cluster: shared}
sweep: {grid: {x: [VALUE]}}
"""


def specs_of(text):
    part = links_of(text)[-1].part
    return list(map(JobSpec.from_stored, stored_specs(part.spec, part.parameters)))


def test_rows_and_a_grid_multiply_and_values_stay_as_typed():
    specs = specs_of("""
        name: fit
        entrypoint: run {{ model }} {{rate}}
        runtime_env: {env_vars: {OUT: "out/{{model}}"}}
        sweep:
          rows: [{model: on, size: 1e-3}, {size: 010, model: "1:30:00"}]
          grid: {rate: {from: 0.1, to: 0.35, step: 0.1}}
    """)
    rates = ("0.1", "0.2", "0.3")
    assert [spec.entrypoint for spec in specs] == [f"run {a} {b}" for a in ("on", "1:30:00") for b in rates]
    assert specs[3].name == "fit-3"
    own = {"OUT": "out/1:30:00", "model": "1:30:00", "size": "010", "rate": "0.1"}
    assert specs[3].runtime_env["env_vars"] == own | {"FAIRTURN_SWEEP_INDEX": "3", "FAIRTURN_SWEEP_SIZE": "6"}
    downwards = specs_of("{entrypoint: '{{n}}', name: 'n={{n}}', sweep: {grid: {n: {from: 2, to: -2, step: -2}}}}")
    assert [spec.name for spec in downwards] == ["n=2", "n=0", "n=-2"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_real_shell_gets_each_value_as_text(shell):
    values = ["a b", "it's", '"; echo no; "', "$(echo no) `echo no` $HOME", "\\", "*", "", "a\nb # c", "{{v}}", "~"]
    forms = {
        "{{v}}": "{}",
        "'<{{v}}>'": "<{}>",
        '"<{{v}}>"': "<{}>",
        '"it\'s \\" ${NONE}$(true)"\\\'{{v}}': "it's \" '{}",
    }
    pairs = list(itertools.product(forms, values))
    lines = [Command(f"# don't\nprintf '%s\\0' {form}").filled({"v": value}) for form, value in pairs]
    printed = subprocess.run([shell, "-c", "\n".join(lines)], capture_output=True, text=True, check=True).stdout
    assert printed.split("\0")[:-1] == [forms[form].format(value) for form, value in pairs]


@pytest.mark.parametrize("command", ["cat <<E\n{{v}}\nE", 'a "$(b {{v}})"', "a `b {{v}}`", "a # {{v}}", "a \\{{v}}"])
def test_where_quoting_is_unsure_only_plain_values_are_taken(command):
    def with_value(value):
        return specs_of(json.dumps({"entrypoint": command, "sweep": {"grid": {"v": [value]}}}))

    assert with_value("0.5")[0].entrypoint == command.replace("{{v}}", "0.5")
    with pytest.raises(InvalidInput, match="cannot be kept as text here"):
        with_value("a b")


def test_a_rayjob_is_swept_and_names_others_in_its_annotation():
    text = "{name: first, entrypoint: run}\n---\n" + RAYJOB.replace("AFTER", "'first, 7'")
    [spec] = specs_of(text.replace("VALUE", "1"))
    assert (spec.name, spec.after, spec.runtime_env["env_vars"]["OUT"]) == ("tune-1", ("7",), "runs/1")
    assert spec.manifest["spec"] == {"entrypoint": "python tune.py 1", "clusterSelector": {"ray.io/cluster": "shared"}}
    with pytest.raises(InvalidInput, match="two shells"):
        specs_of(text.replace("VALUE", "a b"))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("sweep:", "line 2: sweep: needs a grid"),
        ("sweep: {grid: {n: 1 2}}", "sweep.grid.n: needs a list"),
        ("sweep: {grid: {n: [1, ~]}}", r"n\[1\]: needs a value"),
        ("sweep: {grid: {n: {from: 1, to: 5, step: 0}}}", "never lead from 1 to 5"),
        ("sweep: {grid: {n: {from: 1, to: 1e9}}}", "has 1,000,000,000 values"),
        ("sweep: {grid: {n: {from: 1, to: 101}, m: {from: 1, to: 100}}}", "makes 10,100 jobs; the most is 10,000"),
        ("sweep: {grid: {nn: [1]}}", "no parameter for {{n}}"),
        ("sweep: {grid: {n: [1], a-b: [1]}}", "no name for a parameter"),
        ("sweep: {rows: [{n: 1}, {n: 2, m: 3}]}", r"rows\[1\].m: unknown field"),
        ("sweep: {rows: [{n: 1}], max_running: 0}", "max_running: must be between 1"),
        ("sweep: {rows: [{n: 1}]}\nimage: a:{{n}}", "{{n}} may stand only in the name"),
        ("sweep: {rows: [{n: 1}]}\nentrypoint: run ${{n}}", "without the \\$"),
        (f"sweep: {{grid: {{n: {{from: 1, to: 10000}}, m: [{'x' * 20_000}]}}}}", "MiB; the most is 100"),
        ("name: a\nafter: [b]\n---\n{name: b, entrypoint: x, after: [a]}", "line 3: after: .*cycle.*: a -> b -> a"),
        ("name: train\n---\nentrypoint: x\nafter:\n- 5\n- trian", r"line 7: after\[1\]: .*did you mean 'train'"),
        ("---\nentrypoint: x\n---\n{entrypoint: y, name: y, after: [job]}", "2 jobs in the file are called 'job'"),
        ("schedule: {cron: '@daily'}", "line 2: schedule: makes this a schedule"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_cause(rest, message):
    with pytest.raises(InvalidInput, match=message):
        links_of("entrypoint: run {{n}}\n" + rest)


def test_a_chain_is_put_in_order_and_a_stated_after_goes_to_its_first_jobs():
    jobs = [{"name": "c", "after": ["b", "a"]}, {"name": "b", "after": ["a", "3"]}, {"name": "a"}]
    links = links_of(json.dumps({"jobs": [job | {"entrypoint": "x"} for job in jobs]}), after="9", priority=1)
    found = [(link.part.name, link.awaits, link.part.spec.after, link.part.spec.priority) for link in links]
    assert found == [("a", (), ("9",), 1), ("b", (0,), ("3",), 1), ("c", (1, 0), (), 1)]


def test_the_examples_can_be_inspected_but_are_not_one_job():
    for name, count in (("sweep", 1), ("chain", 3), ("schedule", 1)):
        documents = read_documents((EXAMPLES / f"{name}.yaml").read_text(), [])
        assert len(read_jobs(documents)) == count
        with pytest.raises(InvalidInput, match=name):
            read_job(documents)


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "03-29 12:00", ["03-30 01:00", "03-31 00:30"]),  # 02:30 does not exist, so 03:00
        ("0,30 2,3 * * *", "03-29 12:00", ["03-30 01:00", "03-30 01:30", "03-31 00:00"]),
        ("30 2 * * *", "10-25 12:00", ["10-26 00:30", "10-27 01:30"]),  # 02:30 comes twice
        ("30 2 * * *", "10-26 01:10", ["10-27 01:30"]),  # asked inside the repeated hour
        ("30 * * * *", "10-26 00:00", ["10-26 00:30", "10-26 01:30", "10-26 02:30"]),
    ],
)
def test_times_across_a_change_of_clocks(cron, after, expected):
    times = timing.Timing(cron, "Europe/Berlin").times_after(datetime.fromisoformat(f"2025-{after}Z"))
    assert [f"{each.astimezone(UTC):%m-%d %H:%M}" for each in itertools.islice(times, len(expected))] == expected


def test_cron_lines_and_zones_are_read_or_refused_with_their_cause():
    assert (timing.parse_cron(" @Daily"), timing.parse_time_zone("america/new york")) == (
        "0 0 * * *",
        "America/New_York",
    )
    for text, cause in {"* * * * * *": "five fields", "61 * * * *": "bad minute", "0 0 30 2 *": "bad day"}.items():
        with pytest.raises(ValueError, match=cause):
            timing.parse_cron(text)
    with pytest.raises(ValueError, match="did you mean 'Europe/Berlin'"):
        timing.parse_time_zone("Berlin")


def test_a_kept_file_loses_its_schedule_and_nothing_else():
    text = "# why\nschedule:\n  cron: '@daily'\n\n# what\nentrypoint: run\n"
    assert timing.text_without_schedule(text) == "# why\n# what\nentrypoint: run\n"
    as_json = '{"schedule": {"cron": "@daily"}, "entrypoint": "é", "sweep": {"grid": {"a": [0.10, "1"]}}}'
    assert timing.text_without_schedule(as_json) == '{"entrypoint": "é", "sweep": {"grid": {"a": [0.10, "1"]}}}'
