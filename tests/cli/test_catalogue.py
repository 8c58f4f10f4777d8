"""The catalogue and templates, from the commands through the API to the database."""

import csv
import json

import pytest
import yaml
from click.testing import CliRunner

from apps.audit.models import AuditRecord
from apps.pools.selectors import current_pools
from apps.quotas.models import SiteSettings
from apps.siteconfig.provisioning import provision
from fairturn.cli.main import main
from support.paths import EXAMPLES
from support.scenarios import play
from support.site import token_for

pytestmark = pytest.mark.django_db(transaction=True)

CSV = (EXAMPLES / "instance-catalogue.csv").read_text()
POOLS = yaml.safe_load((EXAMPLES / "node-templates.yaml").read_text())["pools"]
NEW_TYPE = "g5.xlarge,g5,amd64,accelerated,4,16Gi,1,nvidia,A10G,1,0.4\n"


@pytest.fixture
def run(site, live_server):
    def invoke(*arguments, user=site.admin, expect=0, input=None):
        env = {"FAIRTURN_URL": live_server.url, "FAIRTURN_TOKEN": token_for(user)}
        result = CliRunner().invoke(main, list(map(str, arguments)), input, env, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result

    return invoke


def test_imports_are_whole_or_nothing_and_templates_follow_them(site, run, settings, django_assert_num_queries):
    def load(text, *options, **how):
        return run("catalogue", "import", "-", *options, input=text, **how).output

    def shown(pool):
        found = json.loads(run("catalogue", "list", "--pool", pool, "--json").stdout)["results"]
        return [(each["name"], each["price"]) for each in found]

    def stored():
        return run("catalogue", "export").stdout, current_pools(), SiteSettings.load().version

    assert "17 added" in load(CSV)
    run("apply", "-", input=yaml.safe_dump({"pools": POOLS}))
    before, site_file = stored(), site.export()
    assert "standard input: line 21: price" in load(CSV + NEW_TYPE + "x,,,,1,1Gi,,,,free,\n", expect=2)
    assert "pool a100: gpu_model A100 removed the last 6" in load(CSV.replace("A100", "A101"), expect=2)
    assert "g5.xlarge joined the pool a10g-on-demand" in load(CSV + NEW_TYPE, "--dry-run")
    assert "No change" in load(before[0])
    assert "only site admins" in load(CSV + NEW_TYPE, user=site.engineer, expect=2)
    for command in ("catalogue list", "catalogue list --pool cpu", "catalogue export", "nodepools"):
        assert "only site admins" in run(*command.split(), user=site.engineer, expect=2).stderr
    assert stored() == before

    load(CSV + NEW_TYPE)
    assert shown("a10g") == [("g5.xlarge", 0.4), ("g5.2xlarge", 0.5), ("g5.12xlarge", 2.2)]
    assert (SiteSettings.load().version, site.export()) == (before[2] + 1, site_file)
    assert "\n+g5.xlarge," in AuditRecord.objects.filter(action="catalogue.import", actor="admin").last().detail
    assert not site.apply(site_file).diff

    nodepools = list(yaml.safe_load_all(run("nodepools").stdout))
    assert len(nodepools) == 4
    for nodepool in nodepools:
        pool = nodepool["metadata"]["name"].removeprefix("fairturn-")
        assert sorted(offered(nodepool, CSV + NEW_TYPE), key=lambda each: each[1]) == shown(pool)

    site.submit(site.engineer, cpu=1, workers=[{"name": "w", "resources": {"gpu": 1}, "gpu_models": ["A100"]}])
    settings.FAIRTURN_BACKEND = "kubernetes"
    (job,) = play(run("export", "--history").stdout).values()
    assert job["attempts"][0]["pools"] == {"head": "cpu", "w": "a100"}
    with django_assert_num_queries(2):
        provision()


def offered(nodepool, text):
    """What Karpenter could buy for it from a cloud that sells the file's rows, with each price."""
    requirements = nodepool["spec"]["template"]["spec"]["requirements"]
    assert {each["operator"] for each in requirements} == {"In"}
    for row in csv.DictReader(text.splitlines()[1:]):
        for capacity, price in (("on-demand", row["price"]), ("spot", row["spot_price"])):
            labels = {
                "node.kubernetes.io/instance-type": row["name"],
                "karpenter.sh/capacity-type": capacity,
                "kubernetes.io/arch": row["arch"],
                "kubernetes.io/os": "linux",
            }
            if price and all(labels[each["key"]] in each["values"] for each in requirements):
                yield row["name"], float(price)
