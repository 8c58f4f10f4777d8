from typing import Any

from django.contrib.auth.models import User

from apps.jobs.backend import on_kubernetes
from apps.scheduler import lease, sync
from apps.scheduler.status import stuck_job_ids


def alerts_for(user: User) -> dict[str, Any]:
    """What holds up everyone's jobs. Local Ray is away at every start, which its jobs' reasons cover."""
    outage = lease.stall() or (sync.outage() if on_kubernetes() else None)
    return {"outage": outage, "stuck": stuck_job_ids() if user.is_superuser else []}
