"""Simulating, fitting or optimising a model written as equations."""

from neurocourse.dynamics.analysis import solve
from neurocourse.dynamics.schema import DynamicModelParams, DynamicModelResult
from neurocourse.outcome import Outcome
from neurocourse.series.schema import source_of
from workers.task import Task


def dynamic_model(task: Task) -> Outcome[DynamicModelResult]:
    params = task.params(DynamicModelParams)
    if params.task != "fit":
        return solve(params)
    # Only a fit needs scipy's optimisers, which take longer to load than most models take to solve.
    from neurocourse.dynamics.cohort import fit_cohort
    from neurocourse.series.select import select
    from workers.adapters.series import with_derived

    kinds = {name: source_of(each.series)[0] for name, each in params.observed.items()}
    cohort = task.load(*sorted(set(kinds.values())))
    series = {
        name: select(with_derived(cohort, kinds[name]), each.series, each)
        for name, each in params.observed.items()
    }
    return fit_cohort(series, cohort.participants, params, task.progress)
