"""A typed client for the REST API. It loads only the standard library, so that the CLI starts quickly."""

from fairturn.client.answers import Chain, Event, Job, Json, LogPiece, Me, Run, Schedule, Sweep, Template
from fairturn.client.calls import Client
from fairturn.client.credentials import CLIENT_FILE
from fairturn.client.errors import ApiError, Unreachable

__all__ = [
    "CLIENT_FILE",
    "ApiError",
    "Chain",
    "Client",
    "Event",
    "Job",
    "Json",
    "LogPiece",
    "Me",
    "Run",
    "Schedule",
    "Sweep",
    "Template",
    "Unreachable",
]
