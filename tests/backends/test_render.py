import math

import pytest

from fairturn.backends.base import Checkpoints, Destination, Launch, Target
from fairturn.backends.kuberay.render import render
from fairturn.backends.kuberay.review import review
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_data
from fairturn.domain.jobfile import read_job
from fairturn.domain.nodefilters import requiring
from fairturn.domain.site.model import GangScheduler, Settings
from support.manifests import rayjob, template

SPEC = {"entrypoint": "python a.py", "workers": [{"name": "w"}]}
NAME = "ray.io/scheduler-name"


def rendered(job, destinations=None, checkpoints=None, **settings):
    target, spec = Target("a-1", "ns"), read_job([read_data(job)])
    launch = Launch(target, spec, None, {}, math.inf, destinations or {}, Settings(**settings), checkpoints)
    return render(launch, "here")


def gang_labels(job, scheduler, **settings):
    labels = rendered(job, gang_scheduler=GangScheduler(scheduler), **settings)["metadata"]["labels"]
    return {key: value for key, value in labels.items() if not key.startswith("fairturn.io/")}


@pytest.mark.parametrize(
    ("scheduler", "labels"),
    [
        ("none", {}),
        ("ack", {NAME: "kube-scheduler"}),
        ("volcano", {NAME: "volcano", "volcano.sh/queue-name": "q"}),
        (
            "yunikorn",
            {NAME: "yunikorn", "ray.io/gang-scheduling-enabled": "true"}
            | {"yunikorn.apache.org/app-id": "a-1", "yunikorn.apache.org/queue": "q"},
        ),
        ("kai", {"kai.scheduler/queue": "q"}),
    ],
)
def test_each_gang_scheduler_gets_its_labels(scheduler, labels):
    assert gang_labels(SPEC, scheduler, gang_queue="q") == labels
    assert gang_labels(SPEC | {"gang": False}, scheduler) == {}
    mode = rendered(SPEC, gang_scheduler=GangScheduler(scheduler))["spec"]["submissionMode"]
    assert mode == ("HTTPMode" if scheduler == "kai" else "K8sJobMode")


@pytest.mark.parametrize("scheduler", ["none", "ack"])
def test_a_users_scheduler_label_is_kept_and_another_queues_is_not(scheduler):
    labels = {NAME: "volcano", "kueue.x-k8s.io/queue-name": "q", "fairturn.io/attempt": "forged"}
    assert gang_labels(rayjob(metadata={"labels": labels}), scheduler) == {NAME: "volcano"}


def test_every_template_is_labelled_and_nothing_can_grow_or_restart_by_itself():
    manifest = rayjob(workers=9, backoffLimit=3, shutdownAfterJobFinishes=False, suspend=True, jobId="mine")
    cluster = manifest["spec"]["rayClusterSpec"]
    cluster["enableInTreeAutoscaling"] = True
    cluster["workerGroupSpecs"][0] |= {"minReplicas": 1, "maxReplicas": 4, "numOfHosts": 2}
    cluster["workerGroupSpecs"].append({"groupName": "head", "replicas": 5, "suspend": True, "template": template()})
    spec = rendered(manifest)["spec"]
    groups = spec["rayClusterSpec"]["workerGroupSpecs"]
    assert [(each["minReplicas"], each["replicas"], each["maxReplicas"]) for each in groups] == [(1, 4, 4), (0, 0, 0)]
    assert [spec[key] for key in ("backoffLimit", "shutdownAfterJobFinishes", "suspend", "jobId")] == [
        0,
        True,
        False,
        "mine",
    ]
    templates = [
        spec["submitterPodTemplate"],
        *(each["template"] for each in (spec["rayClusterSpec"]["headGroupSpec"], *groups)),
    ]
    assert {each["metadata"]["labels"]["fairturn.io/attempt"] for each in templates} == {"a-1"}


def test_kuberay_is_not_told_a_time_limit_that_may_be_extended():
    assert "activeDeadlineSeconds" not in rendered(rayjob(activeDeadlineSeconds=60))["spec"]


@pytest.mark.parametrize("job", [SPEC, rayjob()], ids=["spec", "manifest"])
def test_the_checkpoint_folder_is_mounted_in_the_head_and_the_workers(job):
    spec = rendered(job, checkpoints=Checkpoints("job-1", "saved"))["spec"]
    cluster = spec["rayClusterSpec"]
    for pod in (group["template"]["spec"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])):
        [container] = pod["containers"]
        assert pod["volumes"] == [{"name": "a-1", "persistentVolumeClaim": {"claimName": "saved"}}]
        assert container["volumeMounts"] == [{"name": "a-1", "mountPath": "/fairturn/checkpoints", "subPath": "job-1"}]
        assert container["env"] == [{"name": "FAIRTURN_CHECKPOINT_DIR", "value": "/fairturn/checkpoints"}]
    assert "volumes" not in spec["submitterPodTemplate"]["spec"]
    assert rendered(job, checkpoints=Checkpoints("job-1")) == rendered(job)


def test_a_manifest_pasted_from_another_job_gets_its_own_checkpoint_folder():
    mounts = [{"name": "old", "mountPath": "/data"}, {"name": "old", "mountPath": "/fairturn/checkpoints"}]
    head = template(container={"volumeMounts": mounts}, volumes=[{"name": "old", "emptyDir": {}}])
    spec = rendered(rayjob(head=head), checkpoints=Checkpoints("job-1", "saved"))["spec"]
    pod = spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    mounted = [(each["name"], each["mountPath"]) for each in pod["containers"][0]["volumeMounts"]]
    assert mounted == [("old", "/data"), ("a-1", "/fairturn/checkpoints")]
    assert [each["name"] for each in pod["volumes"]] == ["old", "a-1"]


def test_the_pool_goes_into_each_of_the_users_terms():
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = [{"matchExpressions": requiring({"zone": "a"})}, {"matchFields": requiring({"metadata.name": "n"})}]
    own = {"key": "own", "operator": "Exists", "tolerationSeconds": 5}
    head = template(affinity={"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}, tolerations=[own])
    pool = Destination([requiring({"pool": "p"})], [{"key": "p", "operator": "Exists"}])
    spec = rendered(rayjob(head=head), {"head": pool, "submitter": pool})["spec"]
    for pod in (spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"], spec["submitterPodTemplate"]["spec"]):
        assert pod["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"] == [
            {"matchExpressions": requiring({"zone": "a", "pool": "p"})},
            terms[1] | {"matchExpressions": requiring({"pool": "p"})},
        ]
        assert pod["tolerations"] == [own, {"key": "p", "operator": "Exists"}]


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        (SPEC, {"has_code": True, "can_serve_code": False}, "must set FAIRTURN_INTERNAL_URL"),
        (SPEC | {"workers": [{"name": "a_b"}]}, {}, "'a_b' goes into pods' names"),
        (SPEC | {"runtime_env": {"env_vars": {"A": "x" * 130_000}}}, {}, "over 125,000 bytes"),
        (rayjob(managedBy="kueue.x-k8s.io/multikueue"), {}, "another controller"),
        (rayjob(submissionMode="InteractiveMode"), {"has_code": True}, "would not get the code"),
        (rayjob(submitterPodTemplate=template()), {"gang": "kai"}, "KAI, takes no submitter pod"),
    ],
)
def test_what_cannot_run_is_refused_at_submission(job, options, message):
    options = {"has_code": False, "can_serve_code": True, "gang": "none"} | options
    with pytest.raises(InvalidInput, match=message):
        review(read_job([read_data(job)]), Settings(gang_scheduler=GangScheduler(options.pop("gang"))), **options)


def test_no_label_can_hide_a_pod_from_fairturn_or_from_kuberay():
    labels = {"fairturn.io/attempt": "another", "ray.io/cluster": "old", "team": "text"}
    manifest = rayjob(head=template() | {"metadata": {"labels": labels}})
    manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["labels"] = labels
    head = rendered(manifest)["spec"]["rayClusterSpec"]["headGroupSpec"]
    assert head["labels"] == {"team": "text"}
    assert head["template"]["metadata"]["labels"] == {
        "team": "text",
        "fairturn.io/installation": "here",
        "fairturn.io/attempt": "a-1",
    }


def worker_of(job, **destination):
    destinations = dict.fromkeys(("w", "small-group"), Destination([], **destination)) if destination else None
    return rendered(job, destinations)["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]


def asking(resources, **fields):
    return SPEC | {"workers": [{"name": "w", "resources": {"cpu": 1, **resources}, **fields}]}


@pytest.mark.parametrize(
    ("resource", "params"),
    [
        ("nvidia.com/gpu", {"num-gpus": "2"}),
        ("amd.com/gpu", {"num-gpus": "2"}),
        ("nvidia.com/mig-1g.10gb", {"num-gpus": "2"}),
        ("gpu.intel.com/i915", {"num-gpus": "2"}),
        ("google.com/tpu", {"resources": "'{\"TPU\": 2}'"}),
        ("aws.amazon.com/neuroncore", {"resources": "'{\"neuron_cores\": 2}'"}),
        ("aws.amazon.com/neuron", {}),
    ],
)
def test_any_makers_devices_reach_the_pod_and_ray(resource, params):
    worker, amounts = worker_of(asking({resource: 2})), {"cpu": "1", resource: "2"}
    assert worker["template"]["spec"]["containers"][0]["resources"] == {"requests": amounts, "limits": amounts}
    assert worker["rayStartParams"] == params


@pytest.mark.parametrize("resource", ["nvidia.com/gpu.shared", "nvidia.com/gpu"])
def test_a_part_of_a_gpu_becomes_one_slice_which_ray_takes_for_a_gpu(resource):
    manifest = rayjob(worker=template(container={"resources": {"limits": {"cpu": "1", "nvidia.com/gpu": "250m"}}}))
    for worker in (worker_of(job, gpu_slice=resource) for job in (asking({"gpu": 0.25}), manifest)):
        resources = worker["template"]["spec"]["containers"][0]["resources"]
        assert (resources["limits"], resources["requests"][resource]) == ({"cpu": "1", resource: "1"}, "1")
        assert worker["rayStartParams"] == {"num-gpus": "1"}
    manifest["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["resources"] = {"CPU": "4"}
    worker = worker_of(manifest, gpu_slice=resource)
    assert (worker["resources"], worker["rayStartParams"]) == ({"CPU": "4", "GPU": "1"}, {})


def test_pods_keep_together_by_affinity_unless_their_nodes_say_where():
    job = asking({}, same="rack")
    peers = {"matchLabels": {"fairturn.io/attempt": "a-1", "ray.io/group": "w"}}
    for worker in (worker_of(job), worker_of(job, same="rack")):
        [terms] = worker["template"]["spec"]["affinity"]["podAffinity"].values()
        assert terms == [{"topologyKey": "rack", "labelSelector": peers}]
    assert "affinity" not in worker_of(job, same="")["template"]["spec"]


def test_fractions_that_no_slice_can_stand_for_are_refused():
    part = {"resources": {"limits": {"nvidia.com/gpu": "250m"}}}
    twice = rayjob(worker=template(container=part, initContainers=[{"name": "warm", "image": "i", **part}]))
    for job, message in [
        (asking({"gpu": 1.5}), "asks for 1.5 nvidia.com/gpu; ask for whole GPUs, or a part of one"),
        (asking({"amd.com/gpu": 0.5}), "ask for a whole number"),
        (twice, "only one of its containers may ask"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            review(read_job([read_data(job)]), Settings(), has_code=False, can_serve_code=True)
