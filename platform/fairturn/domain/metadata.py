"""The labels and annotations through which Fairturn and its users speak on Kubernetes."""

PREFIX = "fairturn.io/"

# Labels, which only Fairturn sets.
INSTALLATION = f"{PREFIX}installation"
ATTEMPT = f"{PREFIX}attempt"
SIZE = f"{PREFIX}size"
"""An annotation of an elastic job's RayCluster."""

# Annotations that a user may put on a RayJob, and on a pod template.
OWNER = f"{PREFIX}owner"
PRIORITY = f"{PREFIX}priority"
PREEMPTIBLE = f"{PREFIX}preemptible"
SPOT = f"{PREFIX}spot"
GANG = f"{PREFIX}gang"
AFTER = f"{PREFIX}after"
POOLS = f"{PREFIX}pools"
GPU_MODELS = f"{PREFIX}gpu-models"
SAME = f"{PREFIX}same"

# Annotations that tell `kubectl describe` how a job stands.
JOB = f"{PREFIX}job"
STATE = f"{PREFIX}state"
POSITION = f"{PREFIX}position"
REASON = f"{PREFIX}reason"
STANDING = (JOB, STATE, POSITION, REASON)

QUOTA_LABEL = "quota.scheduling.alibabacloud.com/name"
KUEUE_PREFIX = "kueue.x-k8s.io/"
KUBERAY_OPERATOR = "ray.io/kuberay-operator"

SCHEDULER_NAME = "ray.io/scheduler-name"
GANG_ENABLED = "ray.io/gang-scheduling-enabled"
VOLCANO_QUEUE = "volcano.sh/queue-name"
KAI_QUEUE = "kai.scheduler/queue"
GANG_LABELS = (SCHEDULER_NAME, GANG_ENABLED, VOLCANO_QUEUE, KAI_QUEUE)
"""Any of these on a RayJob asks for gang scheduling."""
