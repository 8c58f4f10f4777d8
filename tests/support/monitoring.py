"""Stand-ins for Kubernetes' metrics API and for Prometheus, which answer in their formats on loopback."""

import json
from contextlib import contextmanager

from django.utils import timezone

from fairturn.backends.prometheus import QUERY
from fairturn.loopback import HOST
from support.cluster.loop import Failures
from support.cluster.web import serving


class Monitoring:
    def __init__(self):
        self.pods = {}
        """By namespace and name: each container's CPU and memory."""
        self.gpus = {}
        """By namespace and pod: how busy each GPU is, from 0 to 1."""
        self.scraped_at = None
        self.honours_labels = True
        self.replies = {}
        """By `metrics` or `prometheus`: a status and body in place of the right ones, or None to hang up."""
        self.requests = []

    def answer(self, path, query):
        source = "prometheus" if path == ["prometheus", "api", "v1", "query"] else "metrics"
        self.requests.append(source)
        right = self._vector(query) if source == "prometheus" else self._pod_metrics(*path)
        reply = self.replies.get(source, (200, json.dumps(right)))
        return reply and (reply[0], "application/json", reply[1].encode())

    def _pod_metrics(self, *path):
        assert (*path[:4], path[5]) == ("apis", "metrics.k8s.io", "v1beta1", "namespaces", "pods")
        items = [
            {
                "metadata": {"name": name, "namespace": namespace},
                "timestamp": f"{self.scraped_at or timezone.now():%Y-%m-%dT%H:%M:%SZ}",
                "window": "15.021s",
                "containers": [
                    {"name": container, "usage": {"cpu": cpu, "memory": memory}}
                    for container, (cpu, memory) in containers.items()
                ],
            }
            for (namespace, name), containers in self.pods.items()
            if namespace == path[4]
        ]
        return {"kind": "PodMetricsList", "apiVersion": "metrics.k8s.io/v1beta1", "metadata": {}, "items": items}

    def _vector(self, query):
        assert query["query"] == QUERY
        result = []
        for (namespace, pod), devices in self.gpus.items():
            labels = {"namespace": namespace, "pod": pod}
            if not self.honours_labels:
                labels = {f"exported_{key}": value for key, value in labels.items()}
                labels |= {"namespace": "gpu-operator", "pod": "nvidia-dcgm-exporter-x7k2p"}
            result += [
                {
                    "metric": {"UUID": f"GPU-{pod}-{index}", "statistic": statistic, **labels},
                    "value": [timezone.now().timestamp(), str(busy)],
                }
                for index, busy in enumerate(devices)
                for statistic in ("avg", "max")
            ]
        return {"status": "success", "data": {"resultType": "vector", "result": result}}


@contextmanager
def monitored(folder):
    """Gives the stand-in, a kubeconfig for its metrics API, and its Prometheus's address."""
    monitoring = Monitoring()
    with serving(monitoring.answer, Failures()) as port:
        kubeconfig = folder / "kubeconfig"
        config = {
            "clusters": [{"name": "test", "cluster": {"server": f"http://{HOST}:{port}"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "current-context": "test",
        }
        kubeconfig.write_text(json.dumps(config))
        yield monitoring, str(kubeconfig), f"http://{HOST}:{port}/prometheus"
