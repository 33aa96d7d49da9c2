"""A Python client for a neurocourse service."""

from neurocourse_client.client import Client
from neurocourse_client.job import Job, JobFailed, JobState
from neurocourse_client.study import Study
from neurocourse_client.transport import ApiError, Unreachable

__all__ = ["ApiError", "Client", "Job", "JobFailed", "JobState", "Study", "Unreachable"]
