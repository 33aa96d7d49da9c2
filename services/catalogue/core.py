"""What every study has."""

from neurocourse.records.symptoms import CheckIn, Measurement, SleepDiary
from services.cohort import Waves
from services.kinds import Entry, RecordKind, Span, StudySetting

_NIGHT = Span("bedtime", "wake", 16, "check its date, and that 11:00 is not meant for 23:00")

ENTRIES: list[Entry] = [
    RecordKind("checkins", CheckIn, personal=True, in_summary=50),
    RecordKind("sleep-diary", SleepDiary, personal=True, span=_NIGHT),
    RecordKind("measurements", Measurement),
    StudySetting("waves", Waves),
]
