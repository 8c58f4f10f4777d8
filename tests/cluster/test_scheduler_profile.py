"""The shipped profile on a real kube-scheduler, with the arguments and the rights that its Deployment gives it."""

import json
import signal
from collections import Counter
from contextlib import ExitStack

import yaml

from support import servers
from support.cluster import path
from support.paths import ROOT
from support.waiting import eventually

NAME, NODES = "most-allocated-scheduler", ("packed-0", "packed-1")


def test_it_fills_one_node_before_the_next_unless_another_is_preferred(cluster, tmp_path):
    api, namespace = cluster.api, cluster.create_namespace()
    cluster.plane.require_own("add a scheduler to")
    options = ("--server-side", "--validate=strict", "--output=json")
    applied = cluster.plane.kubectl("apply", *options, f"--kustomize={ROOT / 'platform/deploy/scheduler'}")
    objects = {each["kind"]: each for each in json.loads(applied.stdout)["items"]}
    [(file, text)] = objects["ConfigMap"]["data"].items()
    config = yaml.safe_load(text)
    config["clientConnection"] = {"kubeconfig": str(cluster.plane.kubeconfig_for("kube-system", NAME))}
    (tmp_path / file).write_text(json.dumps(config))
    program, *arguments = objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["command"]
    command = [servers.require(program), *(each.replace("/config/", f"{tmp_path}/") for each in arguments)]

    def place(count, **fields):
        limits = {"cpu": "6", "memory": "4Gi", "nvidia.com/gpu": "1"}
        spec = {
            "schedulerName": config["profiles"][0]["schedulerName"],
            "nodeSelector": {"packed": "yes"},
            "tolerations": [{"key": "packed", "operator": "Exists"}],
            "containers": [{"name": "a", "image": "a", "resources": {"limits": limits}}],
        }
        pods = [{"metadata": {"generateName": "p-"}, "spec": spec | fields}] * count
        names = [api.create(path("pods", namespace), pod)["metadata"]["name"] for pod in pods]

        def node_of(name):
            assert scheduler.poll() is None, (tmp_path / "log").read_text()
            return api.get(path("pods", namespace, name))["spec"].get("nodeName")

        return Counter(eventually(lambda name=name: node_of(name)) for name in names)

    with ExitStack() as stack:
        for name in NODES:
            cluster.kubelet.add_node(
                name, 64, "512Gi", 8, {"packed": "yes"}, [{"key": "packed", "effect": "NoSchedule"}]
            )
            stack.callback(cluster.kubelet.remove_node, name)
        stack.callback(cluster.clear_namespace, namespace)
        log = stack.enter_context((tmp_path / "log").open("wb"))
        scheduler = stack.enter_context(servers.running(command, stop_with=signal.SIGKILL, stderr=log))

        [full] = place(7)
        [other] = set(NODES) - {full}
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [other]}]}
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}
        assert place(1, affinity={"nodeAffinity": preferred}) == {other: 1}
        assert place(1) == {full: 1}
