"""Time and memory of the three ALS analyses, as a simulated cohort grows tenfold."""

import resource

from benchmarks.costs import cpu_once
from neurocourse.als import prediction, stratification, transitions
from neurocourse.als.schema import PredictionParams, StratificationParams, TransitionsParams
from neurocourse.als.simulate import simulate


def whole_analyses(patients):
    """The peak is the process's so far, so the smaller cohort goes first."""
    visits, people, _ = simulate(patients, seed=2028)
    found = []
    grouping = cpu_once(lambda: found.append(stratification.analyse(visits, people, StratificationParams())))
    model = found[0].model
    moving = cpu_once(
        lambda: transitions.analyse(visits, people, TransitionsParams(model="job"), model=model)
    )
    predicting = cpu_once(
        lambda: prediction.analyse(visits, people, PredictionParams(model="job"), model=model)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{patients:,} patients: whole stratification {grouping:.1f} s, transitions {moving:.1f} s, prediction "
        f"{predicting:.1f} s; peak {peak:.2f} GB (target 2 GB, {'met' if peak <= 2 else 'MISSED'})"
    )


if __name__ == "__main__":
    stratification.analyse(*simulate(100)[:2], StratificationParams(stability_runs=0))
    for size in (4_000, 40_000):
        whole_analyses(size)
