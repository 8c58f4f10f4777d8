import math

import yaml

from fairturn.backends.base import Checkpoints, Launch, Target
from fairturn.backends.default_env import with_default_env
from fairturn.backends.kuberay.render import render, render_config_maps
from fairturn.domain.fields import read_data
from fairturn.domain.jobfile import read_job
from fairturn.domain.site.pod_defaults import read_pod_defaults
from support.manifests import rayjob, template

SPEC = {"entrypoint": "python a.py", "workers": [{"name": "w"}]}
INGRESS, EGRESS = "kubernetes.io/ingress-bandwidth", "kubernetes.io/egress-bandwidth"


def launch_of(job, checkpoints=None, on_kubernetes=True, **defaults):
    spec, checked = read_job([read_data(job)]), read_pod_defaults(read_data(defaults))
    launch = Launch(Target("a-1", "ns"), spec, None, {}, math.inf, checkpoints=checkpoints, pod_defaults=checked)
    return with_default_env(launch, on_kubernetes=on_kubernetes)


def templates(job, **defaults):
    """The head's, a worker's and the submitter's."""
    spec = render(launch_of(job, **defaults), "here")["spec"]
    cluster = spec["rayClusterSpec"]
    return [
        cluster["headGroupSpec"]["template"],
        cluster["workerGroupSpecs"][0]["template"],
        spec["submitterPodTemplate"],
    ]


def mounted(pod, container=None):
    sources = {each["name"]: {key: each[key] for key in each if key != "name"} for each in pod.get("volumes", ())}
    assert len(sources) == len(pod.get("volumes", ()))
    mounts = (container or pod["containers"][0]).get("volumeMounts", ())
    return {mount["mountPath"]: sources[mount["name"]] for mount in mounts}


def claim(name):
    return {"persistentVolumeClaim": {"claimName": name}}


def test_a_job_cannot_escape_what_isolates_it_but_may_ask_for_less():
    loose = {INGRESS: "9G", EGRESS: "0", "qos.projectcalico.org/egressBandwidth": "9G"}
    head = template(runtimeClassName="runc", overhead={"cpu": 1}) | {"metadata": {"annotations": loose}}
    worker = template() | {"metadata": {"annotations": {INGRESS: "5M", EGRESS: "plenty"}}}
    found = templates(
        rayjob(head=head, worker=worker), runtime_class="gvisor", bandwidth={"ingress": "1G", "egress": "100M"}
    )
    assert [(each["spec"]["runtimeClassName"], "overhead" in each["spec"]) for each in found] == [("gvisor", False)] * 3
    limits = [{INGRESS: ingress, EGRESS: "100M"} for ingress in ("1G", "5M", "1G")]
    assert [each["metadata"]["annotations"] for each in found] == limits


def test_pull_secrets_add_up_and_a_jobs_own_scheduler_stays():
    head = template(imagePullSecrets=[{"name": "own"}, {"name": "hub"}], schedulerName="default-scheduler")
    manifest = rayjob(head=head, worker=template(schedulerName="volcano"))
    pods = [each["spec"] for each in templates(manifest, image_pull_secrets=["hub"], scheduler_name="packer")]
    assert [[secret["name"] for secret in pod["imagePullSecrets"]] for pod in pods] == [
        ["own", "hub"],
        ["hub"],
        ["own", "hub"],
    ]
    assert [pod["schedulerName"] for pod in pods] == ["packer", "volcano", "packer"]


def test_variables_stay_text_give_way_to_the_jobs_and_come_before_them():
    own = [{"name": "A", "value": "$(B)/own"}]
    manifest = rayjob(head=template(container={"env": own}), submitterPodTemplate=template())
    head, worker, submitter = (
        each["spec"]["containers"][0]["env"] for each in templates(manifest, env={"A": 1, "B": "$(A) $$"})
    )
    assert head == [{"name": "B", "value": "$$(A) $$$$"}, *own]
    assert worker == submitter == [{"name": "A", "value": "1"}, head[0]]


def test_the_stock_submitter_gets_nothing_that_is_meant_for_the_jobs_code():
    defaults = {"env": {"HTTP_PROXY": "p"}, "secrets": ["s"], "volumes": [{"claim": "c", "path": "/c"}]}
    assert templates(SPEC, **defaults)[2] == templates(SPEC)[2]


def test_a_variable_in_the_jobs_secret_wins_too():
    launch = launch_of(SPEC | {"secrets": ["own"]}, env={"TOKEN": "$(shared)"}, secrets=["team"])
    created = render(launch, "here")
    [config_map] = render_config_maps(launch, created | {"metadata": created["metadata"] | {"uid": "u"}})
    [container] = created["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert (container["env"], config_map["data"]) == ([], {"TOKEN": "$(shared)"})
    assert container["envFrom"] == [
        {"secretRef": {"name": "team"}},
        {"configMapRef": {"name": config_map["metadata"]["name"]}},
        {"secretRef": {"name": "own"}},
    ]


def test_code_that_runs_in_no_pod_of_its_own_gets_variables_by_its_runtime_environment():
    env, own = {"A": "theirs", "B": "theirs"}, {"pip": ["x"], "env_vars": {"A": "own"}}
    expected = {"pip": ["x"], "env_vars": {"A": "own", "B": "theirs", "RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}}
    assert launch_of(SPEC | {"runtime_env": own}, on_kubernetes=False, env=env).spec.runtime_env == expected
    guest = rayjob(clusterSelector={"ray.io/cluster": "c"}, runtimeEnvYAML=yaml.safe_dump(own))
    assert yaml.safe_load(render(launch_of(guest, env=env), "here")["spec"]["runtimeEnvYAML"]) == expected


def test_volumes_reach_each_container_and_never_cover_the_jobs_own():
    volumes = [
        {"path": "/data/corpus", "claim": "corpus", "read_only": True, "sub_path": "v2"},
        {"path": "/database", "nfs": "files:/db"},
        {"path": "/cache", "host_path": "/mnt/cache"},
        {"path": "/scratch", "scratch": "5Gi"},
    ]
    mounts = [{"name": "v", "mountPath": "/data/"}, {"name": "v", "mountPath": "/cache"}]
    head = template(
        container={"volumeMounts": mounts}, volumes=[{"name": "v", **claim("own")}], initContainers=[{"name": "i"}]
    )
    head, worker, _ = (each["spec"] for each in templates(rayjob(head=head), volumes=volumes))
    common = {"/database": {"nfs": {"server": "files", "path": "/db"}}, "/scratch": {"emptyDir": {"sizeLimit": "5Gi"}}}
    cache = {"hostPath": {"path": "/mnt/cache", "type": "DirectoryOrCreate"}}
    assert mounted(head) == common | {"/data/": claim("own"), "/cache": claim("own")}
    assert mounted(worker) == common | {"/data/corpus": claim("corpus"), "/cache": cache}
    assert mounted(head, head["initContainers"][0]) == mounted(worker)
    assert {"readOnly": True, "subPath": "v2"}.items() <= worker["containers"][0]["volumeMounts"][0].items()


def test_a_claim_that_is_mounted_twice_is_one_volume():
    volumes = [{"path": f"/{n}", "claim": name} for n, name in enumerate(["own", "saved", "team", "team"])]
    job = SPEC | {"volumes": [{"name": "own", "path": "/own"}]}
    head = templates(job, checkpoints=Checkpoints("job-1", "saved"), volumes=volumes)[0]["spec"]
    assert len(head["volumes"]) == 3
    assert [mounted(head)[each["path"]] for each in volumes] == [claim(each["claim"]) for each in volumes]
