import pytest
import yaml

from apps.accounts.models import Department
from apps.jobs import vetting
from apps.quotas.selectors import StoredTree
from fairturn.domain.fields import read_data
from fairturn.domain.jobfile import read_job
from support.admin_forms import save
from support.manifests import rayjob, template

pytestmark = pytest.mark.django_db

TYPED = """
volumes: [{read_only: yes, path: /data/, claim: corpus}]
runtime_class: gvisor
env: {Z: 1.10, LONG_NAME: on, EMPTY: "", MODE: 0755, TEXT: "<b>$(A)\\n"}
bandwidth: {ingress: 1e9, egress: 100M}
"""
STORED = {
    "volumes": [{"claim": "corpus", "path": "/data", "read_only": True}],
    "runtime_class": "gvisor",
    "env": {"Z": "1.10", "LONG_NAME": "on", "EMPTY": "", "MODE": "0755", "TEXT": "<b>$(A)\n"},
    "bandwidth": {"ingress": "1e9", "egress": "100M"},
}


def test_pod_defaults_are_edited_in_the_admin_and_an_export_is_not_changed_by_applying_it(site, client):
    client.force_login(site.admin)

    def errors(**typed):
        return save(client, Department.objects.get(name="text"), **typed)

    assert "not a bandwidth" in errors(pod_defaults="bandwidth: {egress: fast}")["pod_defaults"][0]
    assert errors(pod_defaults=TYPED) == errors() == {}
    assert [each.get("pod_defaults") for each in yaml.safe_load(site.export())["departments"]] == [STORED, None]
    assert site.apply(site.export()).diff == ""

    def notes(leaf, runtime_class):
        spec = read_job([read_data(rayjob(worker=template(runtimeClassName=runtime_class)))])
        return vetting.vet(spec, leaf, StoredTree(), [])

    assert notes("intern-text", "runc") == [
        "The RuntimeClass 'runc' is ignored: the department text runs every pod under gvisor"
    ]
    assert notes("intern-text", "gvisor") == notes("intern-video", "runc") == []
