"""A real Prometheus, against the dashboard and the alert rules as they are shipped."""

import json
import re
import subprocess
import urllib.request
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlencode, urlsplit

import pytest
import yaml
from django.utils import timezone

from apps.scheduler.models import Lease
from fairturn.loopback import HOST, free_ports
from support import servers
from support.paths import ROOT
from support.site import end, run_pass
from support.waiting import eventually

MONITORING = ROOT / "platform" / "deploy" / "monitoring"
VARIABLES = {"$quota": ".*", "$resource": "cpu", "$__rate_interval": "1m"}


@contextmanager
def prometheus(folder, target, token):
    """Gives a function that calls its API."""
    scrape = {
        "job_name": "fairturn",
        "authorization": {"credentials": token},
        "static_configs": [{"targets": [target]}],
    }
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [scrape],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    [port] = free_ports(1)

    def ask(route, **query):
        with urllib.request.urlopen(f"http://{HOST}:{port}/api/v1/{route}?{urlencode(query)}") as response:
            return json.load(response)["data"]

    options = ["--config.file=prometheus.yaml", f"--web.listen-address={HOST}:{port}"]
    with servers.running([servers.require("prometheus"), *options], cwd=folder, stderr=subprocess.PIPE) as process:
        eventually(lambda: "ready to receive" in (line := process.stderr.readline().decode()) or not line)
        assert process.poll() is None
        yield ask


@pytest.mark.django_db(transaction=True)
def test_prometheus_scrapes_takes_the_rules_and_answers_the_dashboard(site, live_server, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRTURN_METRICS_TOKEN", "for the scraper")
    site.apply("pools: [{name: cpu, nodes: 2, node: {cpu: 40}, price: 1}]")
    site.change("- name: group-text\n", "- name: group-text\n    budget: {cpu: 1000, per: month}\n")
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]

    with prometheus(tmp_path, urlsplit(live_server.url).netloc, "for the scraper") as ask:

        def values(query):
            query = re.sub(r"\$\w+", lambda match: VARIABLES[match[0]], query)
            return [
                float(each["value"][1]) for each in ask("query", query=query)["result"] if each["value"][1] != "NaN"
            ]

        eventually(lambda: values("up") == [1])
        borrower = site.running(site.intern)
        site.submit(site.engineer)
        run_pass()
        end(borrower)
        run_pass()
        Lease.objects.update(finished_at=timezone.now() - timedelta(minutes=1))
        eventually(lambda: values("sum(fairturn_admissions_total)") == [2] and values("fairturn_pass_age_seconds > 30"))

        assert values('fairturn_preemptions_total{quota="intern-text"}') == [1]
        assert (len(queries), [query for query in queries if not values(query)]) == (19, [])

        def rules():
            return ask("rules")["groups"][0]["rules"]

        eventually(lambda: [rule["name"] for rule in rules() if rule["alerts"]] == ["FairturnSchedulerStalled"])
        assert {rule["health"] for rule in rules()} == {"ok"}
        named = {name for rule in rules() for name in re.findall(r"fairturn_\w+", rule["query"])}
        assert named <= set(ask("label/__name__/values"))
