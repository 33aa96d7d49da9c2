"""What every study has."""

from neurocourse.records.symptoms import CheckIn, Measurement, SleepDiary
from services.cohort import Waves
from services.kinds import Entry, RecordKind, StudySetting

ENTRIES: list[Entry] = [
    RecordKind("checkins", CheckIn, personal=True, in_summary=50),
    RecordKind("sleep-diary", SleepDiary, personal=True),
    RecordKind("measurements", Measurement),
    StudySetting("waves", Waves),
]
