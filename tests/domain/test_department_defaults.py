import pytest

from fairturn.domain.errors import Forbidden, InvalidInput
from fairturn.domain.fields import read_data, read_documents
from fairturn.domain.jobfile import read_job
from fairturn.domain.privileges import check_privileges
from fairturn.domain.site.pod_defaults import read_pod_defaults
from support.manifests import rayjob


@pytest.mark.parametrize(
    ("text", "field", "cause"),
    [
        ("runtimeclass: a", "runtimeclass", "did you mean 'runtime_class'"),
        ("runtime_class: gVisor", "runtime_class", "the name of a RuntimeClass"),
        ("image_pull_secrets: hub", "image_pull_secrets", "expected a list"),
        ("bandwidth: 1G", "bandwidth", "expected keys with values"),
        ("bandwidth: {egress: 100Mbps}", "bandwidth.egress", "such as 500M"),
        ("bandwidth: {ingress: 100m}", "bandwidth.ingress", "from 1k to 1P"),
        ("env: {A=B: c}", "env.A=B", "not the name of a variable"),
        ("env: {FAIRTURN_JOB_ID: 1}", "env.FAIRTURN_JOB_ID", "Fairturn's own"),
        pytest.param(f"env: {{A: {'a' * 32_000}}}", "env", "over 32,000 bytes", id="long"),
        ("volumes: [{path: /a}]", "volumes[0]", "exactly one of claim"),
        ("volumes: [{path: /a, claim: a, scratch: 1Gi}]", "volumes[0]", "exactly one of claim"),
        ("volumes: [{claim: a}]", "volumes[0].path", "is required"),
        ("volumes: [{path: a, claim: a}]", "volumes[0].path", "absolute"),
        ("volumes: [{path: //fairturn/checkpoints, claim: a}]", "volumes[0].path", "Fairturn's own"),
        ("volumes: [{path: /a, claim: a}, {path: /a/, claim: b}]", "volumes[1].path", "another volume"),
        ("volumes: [{path: /a, claim: a, sub_path: ../b}]", "volumes[0].sub_path", "inside the volume"),
        ("volumes: [{path: /a, nfs: files}]", "volumes[0].nfs", "a server and its export"),
        ("volumes: [{path: /a, scratch: 50}]", "volumes[0].scratch", "a bare number is bytes"),
    ],
)
def test_bad_defaults_are_refused_with_their_place_and_cause(text, field, cause):
    with pytest.raises(InvalidInput, match=cause) as raised:
        read_pod_defaults(read_documents(f"\n{text}", [])[0])
    assert (raised.value.problem.field, raised.value.problem.line) == (field, 2)


def test_a_manifest_cannot_widen_its_departments_network_policy():
    manifest = rayjob()
    manifest["spec"]["rayClusterSpec"]["networkPolicy"] = {"head": {"ingressRules": [{}]}}
    privileges = read_job([read_data(manifest)]).privileges
    with pytest.raises(Forbidden, match=r"allow\.network_rules"):
        check_privileges(privileges, {}, "text")
    check_privileges(privileges, {"network_rules": ["*"]}, "text")
