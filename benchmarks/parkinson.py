"""Trends against cvxpy, the gamma GLM against statsmodels, the KS test against scipy, and whole jobs."""

from functools import partial
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import stats

from benchmarks.costs import ask_peer, cpu_seconds, print_growth
from benchmarks.timing import compare, seconds
from neurocourse.comparison.ks import ks_test
from neurocourse.outcome import Outcome
from neurocourse.parkinson.analysis import analyse
from neurocourse.parkinson.glm import fit_gamma
from neurocourse.parkinson.scale import score
from neurocourse.parkinson.schema import DynamicsParams, DynamicsResult
from neurocourse.parkinson.simulate import SimulatedCohort, simulate
from neurocourse.parkinson.trend import cross_validate, fit_trend
from neurocourse.series.select import select
from neurocourse_client import Client
from tests.stack import running


def dynamics(cohort: SimulatedCohort, **options: Any) -> Outcome[DynamicsResult]:
    series = select(cohort.updrs.assign(**score(cohort.updrs)), "parts12")
    return analyse(series, cohort.participants, DynamicsParams(**options))


def trends() -> float:
    """Gives cvxpy's seconds for one short series."""
    random, short = np.random.default_rng(7), 0.0
    for n in (30, 300, 3000, 30_000):
        t = np.cumsum(random.integers(1, 30, n)).astype(float)
        y = np.cumsum(random.normal(0, 0.5, n)) + random.normal(0, 3, n)
        penalties = cross_validate(t, y)[0] * np.array([0.1, 1, 10])
        theirs = ask_peer("cvxpy", "cvxpy_trend.py", [(t.tolist(), y.tolist(), each) for each in penalties])
        ours = sum(cpu_seconds(partial(fit_trend, t, y, each)) for each in penalties)
        peer = sum(answer["seconds"] for answer in theirs)
        compare(f"Three trends of {n:,} reports", ours, "cvxpy", peer, target=3)
        excess = [
            fit_trend(t, y, a).objective / b["objective"] - 1 for a, b in zip(penalties, theirs, strict=True)
        ]
        print(f"  our objective over cvxpy's, less 1: {min(excess):.1e} to {max(excess):.1e}")
        short = short or peer / len(penalties)
    return short


def statistics() -> None:
    random = np.random.default_rng(8)
    for people in (100, 10_000):
        person = np.repeat(np.arange(people), 30)
        design = sm.add_constant(random.uniform(0, 16, len(person)))
        sizes = random.gamma(1.5, np.exp(0.5 + 0.05 * design[:, 1]))
        model = sm.GLM(sizes, design, sm.families.Gamma(sm.families.links.Log()))
        theirs = cpu_seconds(partial(model.fit, cov_type="cluster", cov_kwds={"groups": person}), 1)
        ours = cpu_seconds(partial(fit_gamma, design, sizes, person))
        compare(f"Gamma GLM of {people:,} people", ours, "statsmodels", theirs)
    for n in (100, 5000):
        first, second = random.normal(size=n), random.normal(size=n * 4 // 5)
        theirs = cpu_seconds(partial(stats.ks_2samp, first, second, method="exact"), 9)
        compare(
            f"Exact KS test, {n:,} people", cpu_seconds(partial(ks_test, first, second), 9), "scipy", theirs
        )


def main() -> None:
    one_fit = trends()
    statistics()
    for people in (500, 5000):
        print_growth(f"pd-dynamics of {people:,} people", partial(dynamics, simulate(people)))
    cohort = simulate(500, seed=5)
    with running() as service:
        study = Client(service.url, service.admin_key).create_study("pd", "Simulated", "UTC")
        study.import_table("participants", cohort.participants)
        study.import_table("updrs", cohort.updrs)
        study.analyze("pd-dynamics")
        ours = seconds(partial(study.analyze, "pd-dynamics"))
    # Five folds of at least ten penalties, and the final fit.
    compare(
        "pd-dynamics of 500 people through HTTP",
        ours,
        "cvxpy, as 51 short fits a person,",
        500 * 51 * one_fit,
    )


if __name__ == "__main__":
    main()
