"""What every study has."""

from typing import TYPE_CHECKING

from neurocourse.records.symptoms import CheckIn, Measurement, SleepDiary
from services.cohort import Waves
from services.kinds import Entry, RecordKind, StudySetting

if TYPE_CHECKING:
    import pandas as pd


def _diary_doubts(diary: "pd.DataFrame") -> list[tuple[int, str]]:
    from neurocourse.waking.doubts import doubts

    return doubts(diary)


ENTRIES: list[Entry] = [
    RecordKind("checkins", CheckIn, personal=True, in_summary=50),
    RecordKind("sleep-diary", SleepDiary, personal=True, warn=_diary_doubts),
    RecordKind("measurements", Measurement),
    StudySetting("waves", Waves),
]
