"""Which zone a person was in at a given time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from db import participants
from db.columns import Values
from db.engine import Connection


@dataclass
class ZoneHistory:
    """`zones[i]` held until `changes[i]` (in microseconds); the last zone still holds."""

    changes: list[int] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)

    def at(self, instant: int) -> ZoneInfo:
        return ZoneInfo(self.zones[bisect_right(self.changes, instant)])


def zone_histories(connection: Connection, study: Values, people: Sequence[Values]) -> dict[int, ZoneHistory]:
    """By participant id. `people` need `id` and `timezone`."""
    histories = {person["id"]: ZoneHistory() for person in people}
    for past in participants.zones_before(connection, list(histories)):
        histories[past["participant_id"]].changes.append(past["until"])
        histories[past["participant_id"]].zones.append(past["timezone"] or study["timezone"])
    for person in people:
        histories[person["id"]].zones.append(person["timezone"] or study["timezone"])
    return histories


def record_move(connection: Connection, person: Values, since: int | None) -> None:
    """Close the person's history at `since`, where a new zone takes over. With no time, it always held."""
    later = (
        []
        if since is None
        else [
            past for past in participants.zones_before(connection, [person["id"]]) if past["until"] >= since
        ]
    )
    participants.end_zones_at(connection, person["id"], since, (later[0] if later else person)["timezone"])
