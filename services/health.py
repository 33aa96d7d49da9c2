"""What an operator's probes ask."""

from dataclasses import dataclass

from db import clock, jobs
from db.columns import SECOND
from db.engine import Connection


@dataclass(frozen=True)
class QueueState:
    queue: str
    status: str
    jobs: int
    oldest_seconds: float


def queue_states(connection: Connection) -> list[QueueState]:
    now = clock.now(connection)
    return [
        QueueState(row["queue"], row["status"], row["jobs"], (now - row["oldest"]) / SECOND)
        for row in jobs.census(connection)
    ]
