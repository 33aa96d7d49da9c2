"""ALSFRS-R visits. The scoring loads pandas, so it is imported when first needed."""

from typing import TYPE_CHECKING

from neurocourse.records.alsfrs import Alsfrs, Scores
from services.kinds import Derived, Entry, RecordKind

if TYPE_CHECKING:
    import pandas as pd


def _scores(visits: "pd.DataFrame", people: "pd.DataFrame") -> "pd.DataFrame":
    from neurocourse.als.scale import score

    return score(visits, people.set_index("participant")["onset_date"].reindex(visits["participant"]))


def _doubts(visits: "pd.DataFrame") -> list[tuple[int, str]]:
    from neurocourse.als.doubts import doubts

    return doubts(visits)


ENTRIES: list[Entry] = [
    RecordKind("alsfrs", Alsfrs, derived=Derived(Scores, _scores), warn=_doubts, in_summary=20)
]
