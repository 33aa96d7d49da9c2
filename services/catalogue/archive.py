"""archive."""

from services.kinds import Entry

ENTRIES: list[Entry] = []
