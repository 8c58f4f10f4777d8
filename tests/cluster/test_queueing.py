"""Jobs take their turns on the cluster, by REST and by kubectl."""

import json

import pytest

from support.cluster import path
from support.installation import OPERATOR
from support.main_job import WAITS_FOR_QUOTA
from support.manifests import rayjob, template
from support.waiting import eventually

TEXT = ["algorithm-text", "intern-text"]
SPACES = {"text-engineer": "algorithm-text", "text-intern": "intern-text", "video-intern": "intern-video"}


def by_rest(fairturn, name, user, workers=30):
    group = {"name": "small-group", "replicas": workers, "resources": {"cpu": 1}}
    return fairturn.submit(user=user, name=name, workers=[group])


def create(fairturn, name, user, workers=30, annotations=None, **spec):
    metadata = {
        "namespace": SPACES[user],
        "annotations": {"fairturn.io/owner": user} if annotations is None else annotations,
    }
    manifest = json.dumps(rayjob(name, workers=workers, metadata=metadata, suspend=True, **spec))
    fairturn.cluster.plane.kubectl("create", "--filename=-", user=user, input=manifest)


def by_kubectl(fairturn, name, user, **options):
    create(fairturn, name, user, **options)
    return fairturn.named(name)


def shown(fairturn, namespace, name, key):
    return (
        fairturn.api.get(path("rayjobs", namespace, name))["metadata"]
        .get("annotations", {})
        .get(f"fairturn.io/{key}", "")
    )


def assert_no_start_overtakes_old_pods(history, since):
    starts = history.starts(TEXT, since=since)
    assert [history.live_pods(start.version, TEXT, since=since) for start in starts] == [[]] * len(starts)
    return [start.object["metadata"]["labels"]["fairturn.io/attempt"] for start in starts]


def by_kubectl_in_two_pods(fairturn, name, user):
    return by_kubectl(fairturn, name, user, workers=1, head=template(cpu=30))


@pytest.mark.parametrize(("submit", "pods"), [(by_rest, 31), (by_kubectl_in_two_pods, 2)])
def test_the_algorithm_team_goes_before_the_intern(fairturn, cluster, submit, pods):
    since = cluster.history.mark()
    first = submit(fairturn, "first", "text-engineer")
    intern = submit(fairturn, "intern", "text-intern")
    second = submit(fairturn, "second", "text-engineer")
    video = submit(fairturn, "video", "video-intern")
    fairturn.reaches(video, "running")
    assert fairturn.job(second)["reason"] == WAITS_FOR_QUOTA

    with cluster.kubelet.slow_to_stop():
        fairturn.finish(first)
        fairturn.reaches(first, "stopping", f"Waiting for {pods} pods to go")
        assert (fairturn.used("group-text"), fairturn.job(second)["state"]) == (31, "queued")
    for job in (second, intern, video):
        fairturn.finish(job)

    done = [fairturn.reaches(job, "succeeded") for job in (first, second, intern, video)]
    assert [len(job["attempts"]) for job in done] == [1, 1, 1, 1]
    assert assert_no_start_overtakes_old_pods(cluster.history, since) == [
        job["attempts"][0]["name"] for job in done[:3]
    ]
    assert set(cluster.history.bindings([*TEXT, "intern-video"], since=since).values()) <= {"cpu-0", "cpu-1", "cpu-2"}
    assert not cluster.api.list(path("rayclusters", "algorithm-text"))
    assert len(cluster.api.list(path("rayjobs", "algorithm-text"))) == (0 if submit is by_rest else 2)


def test_a_rayjob_is_suspended_when_preempted_resumed_in_its_turn_and_cancelled_when_deleted(fairturn, cluster):
    since, head = cluster.history.mark(), template(cpu=30)
    intern = by_kubectl(fairturn, "borrower", "text-intern", workers=1, head=head)
    assert (intern["user"], intern["priority"]) == ("text-intern", 0)
    fairturn.reaches(intern, "running")
    uid = cluster.api.get(path("rayjobs", "intern-text", "borrower"))["metadata"]["uid"]
    owner = by_kubectl(fairturn, "owner", "text-engineer", workers=1, head=head)
    assert owner["priority"] == 2
    fairturn.reaches(owner, "running")

    eventually(lambda: "parent quota" in shown(fairturn, "intern-text", "borrower", "reason"))
    described = " ".join(
        cluster.plane.kubectl("describe", "-n", "intern-text", "rayjob/borrower", user="text-intern").stdout.split()
    )
    assert "fairturn.io/position: 1 " in described
    assert "Insufficient quota(cpu) in parent quota root/group-text: request 31, max 40, used 31" in described

    cluster.plane.kubectl("delete", "-n", "algorithm-text", "rayjob/owner", user="text-engineer")
    assert fairturn.reaches(owner, "cancelled")["reason"] == "Its RayJob was deleted"
    fairturn.finish(intern)
    assert [each["outcome"] for each in fairturn.reaches(intern, "succeeded")["attempts"]] == ["preempted", "succeeded"]
    assert cluster.api.get(path("rayjobs", "intern-text", "borrower"))["metadata"]["uid"] == uid
    assert len(assert_no_start_overtakes_old_pods(cluster.history, since)) == 3
    eventually(lambda: shown(fairturn, "intern-text", "borrower", "state") == "succeeded")


def test_a_failed_rayjob_is_retried_through_the_queue(fairturn, cluster):
    job = by_kubectl(fairturn, "flaky", "text-intern", workers=1, backoffLimit=1)
    fairturn.finish(job, "FAILED")
    assert fairturn.first_ending(job)["outcome"] == "failed"
    fairturn.finish(job)
    assert len(fairturn.reaches(job, "succeeded")["attempts"]) == 2


def test_the_owners_role_and_the_departments_policy_apply(fairturn, cluster):
    fairturn.apply(queues={"intern-text": {"paused": True}})
    mine = {"fairturn.io/owner": "text-intern"}
    create(fairturn, "urgent", "text-intern", annotations=mine | {"fairturn.io/priority": "5"})
    create(fairturn, "urgent-too", "text-intern", annotations={"fairturn.io/priority": "1"})
    create(fairturn, "on-the-host", "text-intern", head=template(hostNetwork=True))
    create(fairturn, "huge", "text-intern", workers=40)
    nobodys = by_kubectl(fairturn, "nobodys", "text-intern", annotations={})
    assert (nobodys["user"], nobodys["quota"]) == ("service-account@group-text", "intern-text")
    causes = {
        "urgent": "5 is above the highest for the role intern, 1",
        "urgent-too": "1 is above the highest for the role service account, 0",
        "on-the-host": "the host namespace 'hostNetwork' is not allowed for the department text",
        "huge": "Can never fit quota(cpu)",
    }
    for name, cause in causes.items():
        assert cause in eventually(lambda name=name: shown(fairturn, "intern-text", name, "reason"))
        assert shown(fairturn, "intern-text", name, "state") == "refused"

    # Even for someone whom the admission policy lets through.
    address = path("rayjobs", "intern-text", "nobodys")
    patch = ["patch", "-n", "intern-text", "rayjob/nobodys", f"--as={OPERATOR}", "--type=json", "--patch"]
    replicas = "/spec/rayClusterSpec/workerGroupSpecs/0/replicas"
    cluster.plane.kubectl(*patch, json.dumps([{"op": "replace", "path": replicas, "value": 2}]))
    eventually(lambda: fairturn.job(nobodys)["demand"]["cpu"] == 3)
    cluster.plane.kubectl(*patch, json.dumps([{"op": "replace", "path": "/spec/suspend", "value": False}]))
    eventually(lambda: cluster.api.get(address)["spec"].get("suspend"))
    cluster.api.delete(address)
    fairturn.reaches(nobodys, "cancelled")


def test_a_rayjob_that_the_operator_never_takes_up_gives_its_quota_back(fairturn, cluster):
    with cluster.operator.paused():
        job = by_kubectl(fairturn, "ignored", "text-intern", workers=1)
        fairturn.reaches(job, "starting", "Waiting for the KubeRay operator")
        fairturn.admin.act(job["id"], "cancel")
        fairturn.reaches(job, "cancelled")
        assert cluster.api.get(path("rayjobs", "intern-text", "ignored"))["spec"]["suspend"]


def test_a_label_that_is_added_after_the_checks_does_not_reach_kuberay(fairturn, cluster):
    fairturn.apply(queues={"intern-text": {"paused": True}})
    job = by_kubectl(fairturn, "late", "text-intern", workers=1)
    label = ["label", "-n", "intern-text", "rayjob/late", "ray.io/priority-class-name=high", "team=text"]
    cluster.plane.kubectl(*label, user="text-intern")
    fairturn.apply()
    labels = cluster.api.get(path("rayjobs", *fairturn.rayjob(job)))["metadata"]["labels"]
    assert ("ray.io/priority-class-name" in labels, labels["team"]) == (False, "text")
