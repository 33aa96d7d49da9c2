"""Jobs on short-term dynamics, and comparisons of cohorts."""

from neurocourse.comparison import analysis as comparison
from neurocourse.comparison.schema import AGES, ComparisonParams, ComparisonResult
from neurocourse.outcome import Outcome
from neurocourse.parkinson import analysis as dynamics
from neurocourse.parkinson.schema import DynamicsParams, DynamicsResult
from workers.adapters.series import load_series
from workers.task import Task


def pd_dynamics(task: Task) -> Outcome[DynamicsResult]:
    params = task.params(DynamicsParams)
    return dynamics.analyse(*load_series(task, params.series, params), params, task.progress)


def cohort_comparison(task: Task) -> Outcome[ComparisonResult]:
    params = task.params(ComparisonParams)
    if params.series in AGES:
        return comparison.analyse(None, task.load().participants, params)
    return comparison.analyse(*load_series(task, params.series, params), params)
