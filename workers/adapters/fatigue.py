"""The analyses of symptom ratings."""

import pandas as pd

from neurocourse.cosinor import analysis as rhythm
from neurocourse.cosinor.schema import CosinorParams, CosinorResult
from neurocourse.fatigue.schema import PhenotypeParams, PhenotypeResult
from neurocourse.outcome import Outcome
from neurocourse.waking.wakings import wakes_from
from workers.task import Task


def load_ratings(task: Task) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Participants, check-ins and wakes."""
    cohort = task.load("checkins", "sleep-diary", "nights")
    records = cohort.records
    return cohort.participants, records["checkins"], wakes_from(records["sleep-diary"], records["nights"])


def cosinor(task: Task) -> Outcome[CosinorResult]:
    return rhythm.analyse(*load_ratings(task), task.params(CosinorParams), task.progress)


def phenotypes(task: Task) -> Outcome[PhenotypeResult]:
    # Imported here so that a cosinor does not wait for scikit-learn.
    from neurocourse.fatigue.analysis import analyse

    return analyse(*load_ratings(task), task.params(PhenotypeParams), task.progress)


def warm_up() -> None:
    """Loads scikit-learn, tslearn and the compiled loops, which take longer than a small job."""
    from neurocourse.fatigue.analysis import analyse
    from neurocourse.fatigue.simulate import simulate_study

    simulated = simulate_study(12, 14)
    analyse(simulated.participants, simulated.checkins, simulated.wakes, PhenotypeParams())
