"""What a manifest or a spec becomes, judged by the API server and KubeRay's own CRDs."""

import json
import math
from contextlib import closing

import pytest

from fairturn.backends.base import Code, Destination, Launch, Target
from fairturn.backends.kuberay.render import render
from fairturn.domain.fields import read_data, read_documents
from fairturn.domain.jobfile import read_job, read_jobs
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.nodefilters import requiring
from fairturn.domain.site.model import GangScheduler, Settings
from support.cluster import credentials, path
from support.manifests import rayjob, template
from support.paths import EXAMPLES, PUBLIC_DATA, RAYJOBS
from support.waiting import eventually

EXPECTED = json.loads(file.read_text()) if (file := PUBLIC_DATA / "expected.json").exists() else {}
VALID = [
    EXAMPLES / "rayjob.yaml",
    *(file for file in sorted(RAYJOBS.glob("*.yaml")) if not file.name.startswith("bad-")),
    *(PUBLIC_DATA / name for name, read in EXPECTED.items() if name.startswith("rayjobs/public/") and "demand" in read),
]
SLOPPY = """
apiVersion: ray.io/v1alpha1
kind: RayJob
metadata: {name: sloppy, labels: {version: 1.10, team: }}
spec:
  entrypoint: python main.py
  runtimeEnv: cGlwOiBbbnVtcHld
  rayClusterSpec:
    rayVersion: 2.10
    headGroupSpec:
      rayStartParams: {num-cpus: 0, include-dashboard: true}
      template:
        metadata: {creationTimestamp: null}
        spec:
          enableServiceLinks: no
          volumes: [{name: v, emptyDir: {sizeLimit: 1.5e9}}, {name: c, configMap: {name: c, defaultMode: 0755}}]
          containers:
            - {name: r, image: r, args: [1], env: [{name: N, value: 3}], resources: {limits: {cpu: 0.5}, requests: }}
"""
SPEC = {
    "entrypoint": "a && b",
    "runtime_env": {"pip": ["numpy"]},
    "secrets": ["keys", {"name": "certs", "path": "/certs"}],
    "volumes": [{"name": "corpus", "path": "/data", "read_only": True}],
    "workers": [
        {"name": "GPU", "replicas": 2, "resources": {"cpu": 0.5, "memory": "1.5Gi", "gpu": 1}},
        {"replicas": 0},
    ],
}


@pytest.fixture(scope="module")
def strictly(installation):
    """Creates the RayJob as Fairturn, in a dry run that refuses unknown fields, and gives it as it would be stored."""
    with closing(credentials.read_kubeconfig(installation.processes["worker"].env["FAIRTURN_KUBECONFIG"])[0]) as api:

        def create(spec, **options):
            stored = JobSpec.from_stored(spec.to_stored())
            pool = Destination([requiring({"pool": "cpu"})], [{"key": "gpu", "operator": "Exists"}], ["cpu-0"])
            names = ["submitter", *(group.name for group in spec.groups)]
            launch = Launch(
                Target("strict", "lab"),
                stored,
                options.pop("code", None),
                {"A": "1"},
                math.inf,
                dict.fromkeys(names, pool),
                **options,
            )
            return api.create(path("rayjobs", "lab"), render(launch, "test"), dryRun="All", fieldValidation="Strict")

        yield create


@pytest.mark.parametrize("file", VALID, ids=lambda file: file.stem)
def test_a_manifest_passes_strict_validation_and_asks_for_what_it_is_charged(strictly, file):
    for spec in read_jobs(read_documents(file.read_bytes(), [])):
        created = read_job([read_data(strictly(spec))])
        charged = [group for group in created.groups if not (spec.has_stock_submitter and group.name == "submitter")]
        assert [(g.name, g.replicas, g.resources) for g in charged] == [
            (g.name, g.replicas, g.resources) for g in spec.groups
        ]


def test_values_get_the_types_that_the_server_wants_and_keep_their_text(strictly):
    created = strictly(read_job(read_documents(SLOPPY, [])))
    cluster = created["spec"]["rayClusterSpec"]
    pod = cluster["headGroupSpec"]["template"]["spec"]
    assert (created["metadata"]["labels"]["version"], cluster["rayVersion"]) == ("1.10", "2.10")
    assert (pod["enableServiceLinks"], pod["volumes"][1]["configMap"]["defaultMode"]) == (False, 0o755)
    assert pod["containers"][0]["resources"] == {"limits": {"cpu": "0.5"}}
    assert created["spec"]["runtimeEnvYAML"] == "pip:\n- numpy\n"


@pytest.mark.parametrize("version", ["1.2.1", "1.7.0"])
def test_a_spec_passes_on_the_oldest_and_the_newest_kuberay(strictly, cluster, version):
    cluster.plane.install_crds(version)
    spec, code = read_job([read_data(SPEC)]), Code("0" * 64, bytes, "http://web/code.zip", "http://web/wrapped.zip")
    for scheduler in GangScheduler:
        created = strictly(spec, code=code, settings=Settings(gang_scheduler=scheduler))
        assert read_job([read_data(created)]).groups[1].resources == spec.groups[1].resources


def test_config_maps_are_made_for_the_attempt_and_go_with_it(fairturn, cluster):
    manifest = (RAYJOBS / "thirty-workers-and-code.yaml").read_text().replace("replicas: 30", "replicas: 1")
    job = fairturn.reaches(fairturn.submit(manifest, user="text-engineer"), "running")
    namespace, name = fairturn.rayjob(job)
    [head] = fairturn.pods(job, "ray.io/node-type=head")
    address = path("configmaps", namespace, head["spec"]["volumes"][0]["configMap"]["name"])
    config_map = cluster.api.get(address)
    assert (config_map["data"], config_map["metadata"]["ownerReferences"][0]["name"]) == (
        {"main.py": 'print("hello")\n'},
        name,
    )
    assert job["dashboard_command"].startswith(f"kubectl port-forward --namespace algorithm-text service/{name}-")
    fairturn.finish(job)
    eventually(lambda: not cluster.api.find(address))


def test_a_spec_gets_its_secrets_and_the_department_can_be_kept_to_some(fairturn, cluster):
    cluster.api.create(path("secrets", "lab"), {"metadata": {"name": "tokens"}, "stringData": {"TOKEN": "x"}})
    job = fairturn.reaches(fairturn.submit(secrets=["tokens"]), "running")
    [head] = fairturn.pods(job, "ray.io/node-type=head")
    assert head["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "tokens"}}]

    fairturn.apply(queues={"lab": {"paused": True}})
    waiting = fairturn.submit(rayjob(head=template(container={"envFrom": [{"secretRef": {"name": "tokens"}}]})))
    departments = fairturn.site()["departments"]
    departments[-1]["allow"] = {"secrets": ["lab-*"]}
    fairturn.apply(departments=departments)
    fairturn.reaches(waiting, "failed", "the Secret 'tokens' is not allowed for the department lab")


def test_logs_are_copied_as_they_come_and_outlive_the_cluster(fairturn, cluster):
    modes = ("K8sJobMode", "SidecarMode", "HTTPMode")
    jobs = [fairturn.submit(rayjob(submissionMode=mode)) for mode in modes]
    many = "".join(f"step {n} of a run that talks a lot, caf\u00e9\n" for n in range(20_000))
    for job in jobs:
        cluster.operator.write(*fairturn.rayjob(job), "first\n")
    for job in jobs:
        eventually(lambda job=job: "first\n" in fairturn.log(job))
        cluster.operator.write(*fairturn.rayjob(job), many)
        fairturn.finish(job)
    for job in jobs:
        fairturn.reaches(job, "succeeded")
        log = fairturn.log(job)
        assert ("first\n" + many in log, log.count("first\n"), log.count("step ")) == (True, 1, 20_000)
    assert not cluster.api.list(path("pods", "lab"))


def test_a_departments_defaults_reach_the_pods_of_a_spec_and_of_a_kubectl_job(fairturn, cluster, strictly):
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    cluster.api.create(classes, {"metadata": {"name": "boxed"}, "handler": "a", "overhead": {"podFixed": {"cpu": "1"}}})
    cluster.api.create(path("secrets", "lab"), {"metadata": {"name": "own"}, "stringData": {"HF_HOME": "/own"}})
    volumes = [{"path": "/cache", "host_path": "/mnt/cache"}, {"path": "/scratch", "scratch": "1Gi", "sub_path": "a"}]
    volumes.append({"path": "/models", "nfs": "files:/models", "read_only": True})
    defaults = {"runtime_class": "boxed", "bandwidth": {"egress": "1G"}, "image_pull_secrets": ["hub"]}
    defaults |= {"env": {"HF_HOME": "/cache"}, "volumes": volumes}
    strictly(read_job([read_data(SPEC)]), pod_defaults=defaults | {"scheduler_name": "a", "secrets": ["b"]})
    departments = fairturn.site()["departments"]
    departments[-1]["pod_defaults"] = defaults
    fairturn.apply(departments=departments)

    manifest = rayjob("by-hand", workers=0, head=template(runtimeClassName="runc"), suspend=True)
    cluster.plane.kubectl("create", "--namespace=lab", "--filename=-", user="stranger", input=json.dumps(manifest))
    jobs = [fairturn.submit(secrets=["own"]), fairturn.named("by-hand")]
    for job in jobs:
        eventually(lambda job=job: len(fairturn.pods(job)) == 2)
        for pod in fairturn.pods(job):
            assert (pod["spec"]["runtimeClassName"], pod["spec"]["imagePullSecrets"]) == ("boxed", [{"name": "hub"}])
            assert pod["metadata"]["annotations"]["kubernetes.io/egress-bandwidth"] == "1G"
    of_spec, by_hand = (fairturn.pods(job, "ray.io/node-type=head")[0]["spec"]["containers"][0] for job in jobs)
    assert {"/cache", "/scratch", "/models"} <= {mount["mountPath"] for mount in by_hand["volumeMounts"]}
    assert {"name": "HF_HOME", "value": "/cache"} in by_hand["env"]
    config_map = cluster.api.get(path("configmaps", "lab", of_spec["envFrom"][0]["configMapRef"]["name"]))
    assert config_map["data"] == defaults["env"]
