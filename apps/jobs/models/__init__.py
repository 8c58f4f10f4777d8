from apps.jobs.models.adoptions import Adoption
from apps.jobs.models.attempts import Allocation, Attempt, LogChunk, PodRecord
from apps.jobs.models.events import Event, Feed
from apps.jobs.models.jobs import Hold, Job, Lane, Wakeup
from apps.jobs.models.manifests import Manifest
from apps.jobs.models.ray_submissions import RayPackage, RaySubmission
from apps.jobs.models.sweeps import Sweep
from apps.jobs.models.templates import Template
from apps.jobs.models.uploads import StoredChunk, Upload

__all__ = [
    "Adoption",
    "Allocation",
    "Attempt",
    "Event",
    "Feed",
    "Hold",
    "Job",
    "Lane",
    "LogChunk",
    "Manifest",
    "PodRecord",
    "RayPackage",
    "RaySubmission",
    "StoredChunk",
    "Sweep",
    "Template",
    "Upload",
    "Wakeup",
]
