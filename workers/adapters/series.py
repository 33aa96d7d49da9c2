"""Loading one repeated measure, for the analyses that take `series`."""

import pandas as pd

from neurocourse.series.schema import Variant, source_of
from neurocourse.series.select import Series, select
from services.catalogue import RECORD_KINDS
from workers.loading import Cohort
from workers.task import Task


def with_derived(cohort: Cohort, kind: str) -> pd.DataFrame:
    records, derived = cohort.records[kind], RECORD_KINDS[kind].derived
    return records.assign(**derived.compute(records, cohort.participants)) if derived else records


def load_series(task: Task, name: str, wanted: Variant) -> tuple[Series, pd.DataFrame]:
    """The series and the participants."""
    kind = source_of(name)[0]
    cohort = task.load(kind)
    return select(with_derived(cohort, kind), name, wanted), cohort.participants
