"""Usage by the API, the pages and the CLI."""

import csv
import io
import json
import re
from decimal import Decimal

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.billing import posting
from apps.billing.spreadsheets import harmless
from apps.jobs.models import Job
from apps.scheduler.quota_status import quota_statuses
from fairturn.cli.main import main
from fairturn.domain.bill_tables import GROUPINGS, tabulate
from fairturn.domain.states import Outcome
from support.clock import Clock
from support.site import end, run_pass, token_for

HOUR = 3600
FORMULA = '=HYPERLINK("x") <b>é;@A1'


@pytest.fixture
def used(monkeypatch, request):
    """Three hours at 0.1 for a CPU. The intern's job is preempted after the first, and runs again in the third."""
    clock, site = Clock(monkeypatch), request.getfixturevalue("site")
    site.apply("pools: [{name: cpu, nodes: 2, node: {cpu: 32}, price: 3.2}]")
    site.job = site.running(site.intern, cpu=10, name=FORMULA)
    site.running(site.outsider, cpu=4, name="secret")
    clock.go_to(HOUR)
    end(site.job, Outcome.PREEMPTED)
    clock.go_to(2 * HOUR)
    run_pass()
    posting.post()
    clock.go_to(3 * HOUR)
    site.clock = clock
    return site


@pytest.mark.django_db
def test_members_get_their_own_departments_figures_and_admins_all(used, api):
    own = api(used.engineer, "GET", "usage/?by=quota").json()
    figures = {
        "hours": {"cpu": 20, "jobs": 2, "machines": 2},
        "cost": 2,
        "preempted": {"hours": {"cpu": 10, "jobs": 1, "machines": 1}, "cost": 1},
    }
    assert own == {
        "results": [{"quota": "intern-text", **figures}],
        "next": None,
        "by": "quota",
        "from": "2024-05-01T00:00:00Z",
        "to": "2024-06-01T00:00:00Z",
        "total": figures,
        "unallocated": None,
        "pruned_until": None,
    }
    job = api(used.intern, "GET", f"jobs/{used.job.pk}/").json()
    assert (job | figures, [attempt["cost"] for attempt in job["attempts"]]) == (job, [1, 1])
    for by in GROUPINGS:
        for form in ("json", "csv"):
            text = api(used.engineer, "GET", f"usage/?by={by}&format={form}").getvalue().decode()
            assert not re.search("video|secret|unallocated,", text)
    assert api(used.engineer, "GET", "usage/?department=video").json()["results"] == []
    assert api(used.engineer, "GET", "usage/?from=2024-05-01T02:30:00%2B02:00").json()["total"]["cost"] == 1.5

    first = api(used.admin, "GET", "usage/?by=attempt&limit=1").json()
    rest = api(used.admin, "GET", first["next"].partition("/api/v1/")[2]).json()
    lines = [(line["user"], line["attempt"], line["outcome"]) for line in first["results"] + rest["results"]]
    assert lines == [("video-engineer", 1, None), ("text-intern", 1, "preempted"), ("text-intern", 2, None)]
    assert (first["total"]["cost"], rest["total"], rest["next"]) == (3.2, None, None)
    idle = {"pool": "cpu", "hours": {"cpu": 160}, "cost": 16, "node_hours": 6, "nodes_cost": 19.2}
    assert first["unallocated"] == [idle]
    assert [figures[0] for _, figures in tabulate(first).sums] == ["3.20", "16.00", "19.20"]

    for query in (
        *("by=team", "month=2024-13", "month=0000-01", "month=2024-05&from=2024-05-01", "from=01/05/2024"),
        *("from=2031-01-01", "to=2024-05-01&from=2024-05-01", "to=0001-01-01", "format=xls", "mnth=5"),
        *("quota=group-text", "department=txet", "pool=gpu", "cursor=x&by=job"),
    ):
        response = api(used.admin, "GET", f"usage/?{query}")
        assert (response.status_code, response.json()["errors"][0]["field"]) == (400, query.partition("=")[0])


@pytest.mark.django_db
def test_the_series_give_use_waits_and_budgets_and_of_other_tenants_only_totals(used, api, client):
    used.change("name: group-text\n", "name: group-text\n    budget: {cost: 4, cpu@cpu: 100, per: day}\n")
    late = used.submit(used.engineer, cpu=1)
    used.clock.go_to(3.5 * HOUR)
    run_pass()
    used.clock.go_to(4.5 * HOUR)
    end(late)
    used.clock.go_to(26 * HOUR)

    def series(query, user=used.engineer):
        return api(user, "GET", f"usage/series/?{query}").json()

    early = series("by=user&from=2024-05-01T00:30&to=2024-05-01T05:00")
    assert (early["step"], early["starts"][:2]) == ("hour", ["2024-05-01T00:30:00Z", "2024-05-01T01:00:00Z"])
    engineer, intern = early["results"]
    assert (intern["user"], intern["hours"]["cpu"]) == ("text-intern", [5, 0, 10, 10, 10])
    assert (intern["preempted"]["cost"], intern["started"]) == ([0.5, 0, 0, 0, 0], [0] * 5)
    assert engineer["mean_wait"] == engineer["longest_wait"] == [None, None, None, 1800, None]
    assert early["total"]["cost"] == [0.5, 0, 1, 1.05, 1.05]
    assert (early["others"]["hours"]["cpu"], "video" in json.dumps(early)) == ([2, 4, 4, 4, 4], False)
    budgets = {each["resource"]: (each["spent"], each["limit"][0]) for each in early["budgets"]}
    assert budgets == {"cost": ([1, 1, 2, 3.05, 4.1], 4), "cpu@cpu": ([10, 10, 20, 30.5, 41], 100)}

    [shown] = [quota.budget.spent for quota in quota_statuses(used.engineer) if quota.budget]
    assert {each["resource"]: each["spent"][-1] for each in series("")["budgets"]} == shown
    assert series("step=day")["budgets"][0]["spent"] == [23.1, 2]
    by_month = series("step=month")["budgets"][0]
    assert (by_month["spent"], by_month["limit"]) == ([25.1], [pytest.approx(4 * 26 / 24)])
    whole = series("by=department&step=day", used.admin)
    assert ([each["department"] for each in whole["results"]], whole["others"]) == (["text", "video"], None)
    assert (series("department=video")["results"], series("month=2031-01")["starts"]) == ([], [])
    for query in ("step=week", "step=hour&from=2020-01-01", "by=job", "resource=cpu"):
        assert series(query)["errors"][0]["field"] == query.partition("=")[0]

    for user in (used.engineer, used.admin):
        headers = {"Authorization": f"Bearer {token_for(user, quotas=['algorithm-text'])}"}
        over_time, bill = (client.get(f"/api/v1/usage/{route}", headers=headers).json() for route in ("series/", ""))
        assert (over_time["others"], sum(over_time["total"]["cost"])) == (None, 0.1)
        assert (bill["total"]["cost"], bill["unallocated"]) == (0.1, None)


@pytest.mark.django_db
def test_the_page_draws_the_series_in_a_fixed_number_of_queries(used, client):
    used.change("name: group-text\n", "name: group-text\n    budget: {cost: 40, per: month}\n")
    client.force_login(used.intern)

    def look(query=""):
        with CaptureQueriesContext(connection) as queries:
            return client.get(f"/usage/?{query}").content.decode(), len(queries)

    page, few = look()
    plots = dict(re.findall(r'class="card plot" id="(\w+)"(.*?)</section>', page, re.DOTALL))
    assert (list(plots), "video" in page) == (["use", "cost", "waits", "budgets", "others"], False)
    assert re.findall("<td>(.*?)</td>", plots["budgets"]) == ["2.5%", "2.5%", "5.0%"]
    assert '<path class="trace-0" d="M1 1000V0h8V1000zM21 1000V0h8V1000z"/>' in plots["use"]

    for number in range(8):
        job = used.running(User.objects.create_superuser(f"<u{number}>"), cpu=1, quota="intern-text")
        used.clock.go_to((4 + number) * HOUR)
        end(job)
    posting.post()
    assert look()[1] == few
    page = look("by=user")[0]
    assert ("</span>3 more</li>" in page, "&lt;u0&gt;" in page, "<u0>" in page) == (True, True, False)
    assert re.search('name="step" aria-invalid="true"', look("step=year")[0])


@pytest.mark.django_db
def test_the_pages_and_their_csv(used, client):
    client.force_login(used.admin)
    page = client.get("/usage/?by=job&month=2024-04&from=2024-05-01&to=").content.decode()
    assert "&lt;b&gt;é" in page
    assert "Unallocated in cpu" in page
    data = client.get(re.search(r'id="csv".*href="(.*?)"', page)[1].replace("&amp;", "&")).getvalue()
    assert data.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert [(row["kind"], row["name"], row["cost"], row["preempted cpu hours"]) for row in rows] == [
        ("jobs", "secret", "1.200000", "0.000000"),
        ("jobs", "'=HYPERLINK(\"x\") <b>é;'@A1", "2.000000", "10.000000"),
        ("unallocated", "", "16.000000", "0.000000"),
    ]
    refused = client.get("/usage/?month=May")
    assert (refused.status_code, 'value="May"' in refused.content.decode()) == (400, True)
    assert "No usage in this period" in client.get("/usage/?month=2024-04").content.decode()

    client.force_login(used.intern)
    assert "2.00, of which 1.00 in preempted attempts" in client.get(f"/jobs/{used.job.pk}/").content.decode()
    form = {"key": "k", "entrypoint": "true", "cpu": "5", "time_limit": "4h", "check": "1"}
    verdict = client.post("/submit/", form).content.decode()
    assert "It would cost 0.50 an hour on the pool cpu: 2.00 at its time limit of 4h." in verdict


@pytest.mark.django_db(transaction=True)
def test_the_commands(used, live_server):
    def run(*arguments):
        env = {"FAIRTURN_URL": live_server.url, "FAIRTURN_TOKEN": token_for(used.intern)}
        return CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)

    assert [line.split() for line in run("usage", "--by", "user").stdout.splitlines()[1:]] == [
        [label, "2.00", "20.00", "1.00", "10.00"] for label in ("text-intern", "Total")
    ]
    assert json.loads(run("usage", "--json", "--to", "2024-05-01T01:00").stdout)["total"]["cost"] == 1
    assert run("usage", "--csv").stdout_bytes.startswith(b"\xef\xbb\xbffrom,to,kind,quota,cost,cpu hours")
    last_hour = run("usage", "--step", "hour").stdout.splitlines()[-1]
    assert last_hour.split() == ["2024-05-01", "02:00", "1.00", "10.00", "0", "-", "-"]
    assert run("usage", "--month", "May").exit_code == 2
    assert re.search(r"used +cpu 20.00 hours\ncost +2.00, of which 1.00", run("show", str(used.job.pk)).stdout)
    said = run("submit", "--dry-run", "--cpu", "5", "--", "true").stderr
    assert "It would cost 0.50 an hour on the pool cpu. Its total is unknown" in said
    assert Job.objects.count() == 2


@pytest.mark.parametrize("text", ["=1", "+1", "-1", "@a", "\t=1", "\r\n=1", "  =1", "\uff1d1", 'a;"=1', "a\n;+1"])
def test_no_cell_begins_a_formula_whichever_separator_a_spreadsheet_expects(text):
    for cell in re.split(r"[;\t\r\n]", harmless(text)):
        assert cell.strip(' "')[0] in "'a"


def test_rounded_lines_add_up_to_the_rounded_total():
    def use(cost):
        return {"hours": {"memory": cost * 2**30}, "cost": cost, "preempted": {"hours": {}, "cost": 0}}

    lines = [{"user": name, **use(1.004)} for name in "abcde"]
    table = tabulate({"by": "user", "results": lines, "total": use(5.02), "unallocated": None})
    assert (table.figures, table.sums) == (["cost", "memory Gi-hours"], [("Total", ["5.02", "5.02"])])
    assert sorted(Decimal(figures[1]) for _, figures in table.lines) == [1, 1, 1, Decimal("1.01"), Decimal("1.01")]
