"""The classifier of people's MEG window means."""

from neurocourse.meg.classifier import analyse
from neurocourse.meg.schema import MegClassifierParams, MegClassifierResult
from neurocourse.outcome import Outcome
from workers.task import Task


def classify(task: Task) -> Outcome[MegClassifierResult]:
    cohort = task.load("meg-means")
    return analyse(
        cohort.records["meg-means"], cohort.participants, task.params(MegClassifierParams), task.progress
    )
