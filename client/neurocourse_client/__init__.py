"""A Python client for a neurocourse service."""

from neurocourse_client.job import Job, JobFailed
from neurocourse_client.study import Client, Study
from neurocourse_client.transport import ApiError

__all__ = ["ApiError", "Client", "Job", "JobFailed", "Study"]
