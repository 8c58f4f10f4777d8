import json
import os
import pty
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from fairturn.cli.main import main
from fairturn.loopback import free_ports
from support.paths import EXAMPLES, RAYJOBS


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_inspect_a_job():
    found = json.loads(run("inspect", RAYJOBS / "thirty-workers-and-code.yaml", "--json").stdout)
    assert found == {"jobs": [{"name": "thirty", "demand": {"cpu": 31, "machines": 31, "jobs": 1}}], "warnings": []}


def test_inspect_a_tree():
    found = json.loads(run("inspect", EXAMPLES / "elastic-quota-tree.yaml", "--json").stdout)
    leaf = {"path": "root/group-text/intern-text", "min": {"cpu": 0}, "max": {"cpu": 40}, "namespaces": ["intern-text"]}
    assert (found["quotas"][3], found["warnings"]) == (leaf, [])


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda path: path.name)
def test_every_example_is_read_without_a_warning(path):
    result = run("inspect", path)
    assert (result.exit_code, result.stderr) == (0, "")


def test_simulate_for_people():
    result = run("simulate", EXAMPLES / "scenario.yaml")
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (rows[2], result.stderr) == ("guest 4 4 15 min 15 min 30 min 30 min 2 gpu 0 5.27 8 0.356 gpu-h (4.23%)", "")
    assert "320..2120 succeeded" in run("simulate", EXAMPLES / "scenario.yaml", "--jobs").stdout


def test_simulate_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "fairturn", "simulate", EXAMPLES / "scenario.yaml"]
    table = subprocess.check_output(command, stderr=terminal, text=True)
    shown = os.read(screen, 2**16).decode()
    os.close(terminal)
    os.close(screen)
    assert (re.findall(r"(\d+)%", shown)[:3], table[:4]) == (["0", "20", "60"], "TEAM")


def test_a_report_draws_use_and_says_why_jobs_did_not_run(tmp_path):
    text = """
tree: {name: root, max: {gpu: 4}, children: [{name: a, min: {gpu: 2}}]}
jobs: [{name: x, resources: {gpu: 4}, runs: 50}, {name: <script>, resources: {gpu: 5}, runs: 1}]
until: 100
"""
    result = run("simulate", "-", "--report", tmp_path / "report.html", input=text)
    assert "1 refused (<script>): Can never fit quota" in result.stdout
    page = (tmp_path / "report.html").read_text()
    assert "1 refused (&lt;script&gt;): Can never fit quota" in page
    assert not re.search("<script|http|src=", page)
    # From the top for half of the time, then none; the guarantee is half way up.
    assert '<path class="mean" d="M62 10V10h240V160h240V160H62Z"/>' in page
    assert '<path class="guarantee" d="M62 85V85h480"/>' in page


@pytest.mark.parametrize("jobs", ["[]", "[{name: x, runs: 0}]"])
def test_a_report_of_next_to_nothing(tmp_path, jobs):
    result = run("simulate", "-", "--report", tmp_path / "report.html", input=f"tree: {{name: root}}\njobs: {jobs}")
    assert (result.exit_code, "all teams" in (tmp_path / "report.html").read_text()) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", RAYJOBS / "bad-unit.yaml"], "bad-unit.yaml: line 7: spec.rayClusterSpec"),
        (["inspect", "missing.yaml"], "cannot read missing.yaml: No such file"),
        (["inspect", EXAMPLES], "Is a directory"),
        (["simulate", EXAMPLES / "job.yaml"], "line 2: name: unknown field"),
        (["simulate", EXAMPLES / "scenario.yaml", "--report", "missing/a.html"], "there is no folder missing"),
        (["simulate", EXAMPLES / "scenario.yaml", "--report", "missing/a.yaml"], "must end in .html"),
        (["apply", EXAMPLES / "scenario.yaml", "--history", "1d"], "--history goes with --dry-run"),
        (["submit"], "one FILE, --template or `-- COMMAND`"),
        (["submit", "python", "train.py"], "one FILE, --template or `-- COMMAND`"),
        (["submit", "--cpu", "2", EXAMPLES / "job.yaml"], "--cpu goes with `-- COMMAND`"),
        (["worker"], "FAIRTURN_SECRET_KEY: must be set"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_no_server_exits_with_3(tmp_path):
    result = run("jobs", env={"FAIRTURN_HOME": str(tmp_path)})
    assert (result.exit_code, "fairturn up" in result.stderr) == (3, True)
    env = {"FAIRTURN_URL": f"http://127.0.0.1:{free_ports(1)[0]}", "FAIRTURN_TOKEN": "t", "FAIRTURN_PATIENCE": "0"}
    result = run("jobs", env=env)
    assert (result.exit_code, "cannot reach" in result.stderr) == (3, True)


def test_the_homes_token_is_not_sent_to_another_server(tmp_path):
    (tmp_path / "client.json").write_text('{"url": "http://127.0.0.1:1", "token": "secret"}')
    result = run("jobs", env={"FAIRTURN_HOME": str(tmp_path), "FAIRTURN_URL": f"http://127.0.0.1:{free_ports(1)[0]}"})
    assert (result.exit_code, "FAIRTURN_TOKEN: must be set" in result.stderr) == (2, True)


def test_the_cli_loads_nothing_heavy():
    code = "import sys, fairturn.cli.main; print(sorted({'django', 'celery', 'ray', 'yaml'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
